"""Path-dependent values from shap's TreeExplainer."""

import numpy as np
import pandas as pd

from relate import EdgeScores, Predictor, RelateError

#: How far shap's totals may be from the model, as shares of how far the outputs move: always, and by its
#: rounding. More would let a wrong scale pass, and less would refuse a right one.
TOLERANCE, ROUNDING_TOLERANCE = 1e-3, 1e-2
#: The rounding of a sum over many trees, as a share of its size, in each precision.
SINGLE_ROUNDING, DOUBLE_ROUNDING = 1e-5, 1e-12


def path_dependent_scores(model: Predictor, rows: pd.DataFrame, method: str, notes: list[str]) -> EdgeScores:
    local, base = _values(model, rows)
    outputs = model.explained(rows)
    note = (
        "These values are path-dependent: absent columns follow the trees' training counts, not a "
        "background, so columns that are merely correlated can seem to interact."
    )
    return EdgeScores(
        model.names,
        local,
        method=f"{method} (path-dependent)",
        quantity="interaction",
        output=model.output,
        rows=rows,
        notes=[*notes, note],
        base_values=base,
        details={
            "engine": "tree",
            "base_values": base,
            "outputs": outputs,
            "residual": local.sum((1, 2)) - (outputs - base),
            "faithfulness": None,
        },
    )


def _values(model: Predictor, rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """``[rows, p, p]`` interaction values of the explained output, and each row's base value."""
    if not model.columnwise:
        raise RelateError(
            "engine='tree' needs the trees to split on the table's own columns, but the pipeline "
            "makes others; leave engine out."
        )
    import shap

    inputs = model.transform(rows)
    try:
        explainer = shap.TreeExplainer(model.final, feature_perturbation="tree_path_dependent")
        found = explainer.shap_interaction_values(inputs)
        # Only this call puts CatBoost's bias into the expected value.
        explainer.shap_values(model.transform(rows.iloc[:1]), check_additivity=False)
    except Exception as error:  # shap and the tree libraries share no class of error
        reason = str(error).strip().partition("\n")[0]
        raise RelateError(
            f"shap's TreeExplainer cannot explain {model.description} ({reason}); leave engine out."
        ) from error
    values = np.stack(found, axis=-1) if isinstance(found, list) else np.asarray(found)
    values = values.astype(float).reshape(*values.shape[:3], -1)
    base = np.asarray(explainer.expected_value, dtype=float).reshape(-1)[-values.shape[3] :]
    outputs = model.outputs(rows)
    rescale = np.eye(values.shape[3])  # [shap's outputs, ours]
    if model.scale == "log-odds" or (model.classifies and len(rescale) == 1):
        rescale = model.centre_logits(rescale)
    # The trees add up on one scale only, and shap does not say which: check that it is ours.
    totals = (values.sum((1, 2)) + base) @ rescale
    # A miss counts against how far the outputs move, not against their size, which may be mostly an offset.
    moves = (np.abs(values).sum((1, 2)) @ np.abs(rescale)).max()
    single = np.array_equal(outputs, outputs.astype(np.float32))
    rounding = (SINGLE_ROUNDING if single else DOUBLE_ROUNDING) * np.abs(outputs).max()
    tolerance = TOLERANCE * moves + min(rounding, ROUNDING_TOLERANCE * moves or np.inf)
    if totals.shape != outputs.shape or np.abs(totals - outputs).max() > tolerance:
        other = "probability" if model.scale == "log-odds" else "log-odds"
        offer = f"try scale={other!r}, or leave" if model.classifies else "leave"
        raise RelateError(
            f"shap's TreeExplainer does not explain {model.description} on the scale {model.scale!r}; "
            f"{offer} engine out."
        )
    slopes = rescale.T[model.chosen(rows)]
    return np.einsum("rijk,rk->rij", values, slopes), slopes @ base
