"""How well a concept model predicts its concepts and its target."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from torch import Tensor

from relate.concepts.corrections.corrector import Corrector
from relate.concepts.corrections.ordering import correction_steps
from relate.concepts.corrections.policies import Policy
from relate.concepts.corrections.row_state import CorrectionState
from relate.concepts.encoder.beliefs import Reader, Reading, is_known
from relate.errors import listing, warn
from relate.results.metrics import prediction_scores


def concept_table(reader: Reader, beliefs: Tensor, truth: Tensor) -> pd.DataFrame:
    """One row for each concept, scored on the rows that have its label. A soft label is rounded."""
    concepts = reader.concepts
    labels = reader.to_labels(truth).numpy()
    predicted = reader.to_labels(beliefs).numpy()
    group_of = {j: group for group, members in concepts.groups.items() for j in members}

    records = []
    for j, name in enumerate(concepts.names):
        known = ~np.isnan(labels[:, j])
        record: dict[str, Any] = {"concept": name, "group": group_of[j], "labelled": int(known.sum())}
        if known.any() and concepts.kinds[name] == "continuous":
            errors = predicted[known, j] - labels[known, j]
            record["rmse"] = float(np.sqrt(np.mean(errors**2)))
        elif known.any():
            record |= _category_scores(labels[known, j], predicted[known, j], beliefs[known, j])
        records.append(record)
    columns = ["concept", "group", "labelled", "accuracy", "majority", "auc", "rmse"]
    return pd.DataFrame(records, columns=columns).set_index("concept")


def _category_scores(labels: np.ndarray, predicted: np.ndarray, probabilities: Tensor) -> dict[str, float]:
    """The auc is the mean over the values that occur, each against the rest."""
    values, counts = np.unique(labels.astype(int), return_counts=True)
    scores = {"accuracy": float(np.mean(predicted == labels)), "majority": counts.max() / len(labels)}
    if len(values) > 1:
        scores["auc"] = np.mean([roc_auc_score(labels == value, probabilities[:, value]) for value in values])
    return scores


def intervention_curve(
    policy: Policy, start: CorrectionState, y: pd.Series, counts: Sequence[int] | None
) -> list[dict[str, Any]]:
    """A record for each count of corrections: the target's score, and that of the other labelled concepts."""
    corrector, truth = start._corrector, start._truth
    known = is_known(truth)
    records = []
    for count, state in correction_steps(policy, start, known, counts):
        uncorrected = known & ~state._chosen
        accuracy = concept_accuracy(corrector.encoding.reader, state._after.beliefs, truth, uncorrected)
        score = main_score(corrector, state._predictions, y)
        records.append({"order": policy.name, "corrected": count, **score, "concept_accuracy": accuracy})
    return records


def concept_accuracy(reader: Reader, beliefs: Tensor, truth: Tensor, cells: Tensor) -> float:
    """Over the binary and categorical concepts' ``cells``; NaN if there are none."""
    right = reader.to_labels(beliefs) == reader.to_labels(truth)
    return float(right[cells & reader.discrete].double().mean())


def main_score(corrector: Corrector, predicted: np.ndarray, y: pd.Series) -> dict[str, float]:
    if corrector.encoding.schema.classifies:
        return {"accuracy": float(np.mean(predicted.argmax(1) == corrector.encoding.target.encode(y)))}
    return {"rmse": prediction_scores(y, values=predicted)["rmse"]}


def leakage_table(
    corrector: Corrector, reading: Reading, y: pd.Series, truth: Tensor | None, classes: Any
) -> pd.DataFrame:
    """The head's scores on the rows as read ("soft"), rounded ("hard"), and with their labels ("true")."""
    encoding = corrector.encoding

    def scores(version: Reading) -> dict[str, float]:
        predicted = corrector.predictions(corrector.outputs(version))
        if classes is None:
            return prediction_scores(y, values=predicted)
        return prediction_scores(y, probabilities=predicted, classes=classes)

    # Whatever else the head takes of a concept could carry a leak as well.
    hard = Reading(encoding.reader.rounded(reading.beliefs), encoding.typical.expand_as(reading.extras))
    table = {"soft": scores(reading)}
    if encoding.reader.discrete.any():
        table["hard"] = scores(hard)

    versions = ["soft", "hard"]
    if truth is not None:
        labelled = truth.where(is_known(truth)[..., None], hard.beliefs)
        table["true"] = scores(hard.believing(labelled))
        versions.append("true")
    elif unchecked := encoding.concepts.continuous:
        warn(
            f"A continuous concept cannot be rounded, so a leak through {listing(unchecked, 5)} would not "
            "show; pass concept_labels to compare with the true values."
        )
    return pd.DataFrame(table).T.reindex(versions).rename_axis("concepts")
