"""Reading a model's trees, and holding them to the model's own outputs before they are trusted."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from relate import Predictor, RelateError
from relate_plugins.explainers.trees import read_catboost, read_lightgbm, read_scikit, read_xgboost
from relate_plugins.explainers.trees.ensemble import Ensemble, Unserved
from relate_plugins.explainers.trees.pipelines import mixing_step, source_columns

READERS = (read_lightgbm.read, read_xgboost.read, read_catboost.read, read_scikit.read)
MIXED_ROWS = 64
#: How far the trees may be from the model, as shares of the outputs' spread: always, and by its rounding.
TOLERANCE, ROUNDING_TOLERANCE = 1e-6, 1e-2

# A report asks about one model several times. What is kept here is still checked at each use.
_READ: WeakKeyDictionary[Predictor, Ensemble | None] = WeakKeyDictionary()


@dataclass(frozen=True)
class CheckedTrees:
    """Trees that give a model's outputs on some rows and a background."""

    ensemble: Ensemble
    #: ``[features, rows]``, as the trees see them.
    rows: np.ndarray
    background: np.ndarray
    #: The column that each feature is made from.
    columns: np.ndarray
    #: ``[outputs, sums]``: the model's outputs are these times the trees' sums, and a constant.
    slopes: np.ndarray
    #: The model's own, ``[rows, outputs]``, and their mean over the background.
    outputs: np.ndarray
    base: np.ndarray


def read_trees(model: Predictor) -> Ensemble | None:
    """The trees at the end of the model, or None if it has none."""
    if model not in _READ:
        with _reading():
            _READ[model] = next(filter(None, (read(model.final) for read in READERS)), None)
    if _READ[model] is not None:
        for step in (found for found in map(mixing_step, model.steps) if found is not None):
            raise Unserved(f"the pipeline's {type(step).__name__} may make one feature from several columns")
    return _READ[model]


def check_trees(
    model: Predictor, ensemble: Ensemble, rows: pd.DataFrame, background: pd.DataFrame
) -> CheckedTrees:
    def cells_of(table: pd.DataFrame) -> np.ndarray:
        inputs = model.transform(table)
        with _reading():
            return np.ascontiguousarray(ensemble.cells(inputs, ensemble.features).T, dtype=float)

    # Rows need not show this: where a class is rare, all that are tried may have one output.
    if ensemble.probabilities and model.scale == "log-odds":
        raise Unserved("its trees add up with scale='probability', and not on this scale")
    outputs, count = np.vstack([model.outputs(rows), model.outputs(background)]), len(rows)
    table = pd.concat([rows, background], ignore_index=True)
    lost = [name for name, dtype in rows.dtypes.items() if dtype == "category" != table[name].dtype]
    table = table.astype(dict.fromkeys(lost, "category"))
    cells = cells_of(table)
    sums = _sums(ensemble, cells)
    slopes = _slopes(ensemble, sums, outputs)
    if slopes is None:
        raise Unserved(_why_no_sum(model, ensemble, table, sums))
    columns = source_columns(table, cells, cells_of)

    # Mixed rows reach leaves that no real row does, and show a feature that was traced to the wrong column.
    rng = np.random.default_rng(0)
    row, other = rng.integers(count, size=MIXED_ROWS), rng.integers(len(background), size=MIXED_ROWS)
    present, each = rng.random((MIXED_ROWS, len(model.names))) < 0.5, np.arange(MIXED_ROWS)
    theirs = model.mixer(rows.iloc[row], background.iloc[other])(each, each, present[:, None])[:, 0]
    mixed = np.where(present.T[columns], cells[:, row], cells[:, count + other])
    ours = outputs[row] + (_sums(ensemble, np.ascontiguousarray(mixed)) - sums[row]) @ slopes.T
    misses = ours[each, model.chosen(rows.iloc[row])] - theirs
    if np.abs(misses).max() > _tolerance(ensemble, np.vstack([outputs, ours])):
        raise Unserved("its trees do not give its outputs on rows that mix the cells of two")
    return CheckedTrees(
        ensemble,
        cells[:, :count],
        cells[:, count:],
        columns,
        slopes,
        outputs[:count],
        outputs[count:].mean(0),
    )


@contextlib.contextmanager
def _reading() -> Iterator[None]:
    """Another version of a library may store its trees in another way, and the general engine still works."""
    try:
        yield
    except Unserved:
        raise
    except Exception as error:  # the libraries share no class of error
        raise Unserved(f"its trees could not be read ({type(error).__name__}: {error})") from error


def _sums(ensemble: Ensemble, cells: np.ndarray) -> np.ndarray:
    from relate_plugins.explainers.trees import kernel  # numba is slow to import

    nodes = ensemble.nodes
    sums = np.zeros((cells.shape[1], nodes.first_sums.max() + nodes.values.shape[1]))
    kernel.add_sums(nodes, cells, sums)
    return sums


def _slopes(ensemble: Ensemble, sums: np.ndarray, outputs: np.ndarray) -> np.ndarray | None:
    """Which of the known maps takes the sums to the outputs. One that was fitted could hide a mismatch."""
    count, maps = outputs.shape[1], []
    if (sums.shape[1], count) == (1, 2):  # one logit, for and against
        maps = [np.array([[-1.0], [1.0]])]
    elif sums.shape[1] == count:  # as they are, or as centred logits
        maps = [np.eye(count), (np.eye(count) - 1 / count) * (2 if count == 2 else 1)][:count]
    tolerance = _tolerance(ensemble, outputs)
    tried = (gain * slopes for slopes in maps for gain in ensemble.gains)
    return next((s for s in tried if np.ptp(outputs - sums @ s.T, axis=0).max() <= tolerance), None)


def _tolerance(ensemble: Ensemble, outputs: np.ndarray) -> float:
    spread = np.ptp(outputs, axis=0).max()
    rounding = 8 * np.finfo(ensemble.precision).eps * np.abs(outputs).max() * len(ensemble.trees) ** 0.5
    return float(TOLERANCE * spread + min(rounding, ROUNDING_TOLERANCE * spread))


def _why_no_sum(model: Predictor, ensemble: Ensemble, table: pd.DataFrame, sums: np.ndarray) -> str:
    for scale in {"probability", "margin"} - {model.scale}:
        with contextlib.suppress(RelateError):  # a scale that this model does not have
            if (
                _slopes(ensemble, sums[:256], model.replace(scale=scale).outputs(table.iloc[:256]))
                is not None
            ):
                return f"its trees add up with scale={scale!r}, and not on this scale"
    return "its trees do not add up to the output that is explained"
