"""Reading a model's trees, and holding them to the model's own outputs before they are trusted."""

import contextlib
import functools
from collections.abc import Iterator
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from relate import Predictor, RelateError
from relate_plugins.explainers.trees import read_wrappers
from relate_plugins.explainers.trees.ensemble import Ensemble, Unserved
from relate_plugins.explainers.trees.pipelines import check_steps, source_columns

#: The trees are also checked on so many mixtures of two rows. More catch rarer faults, at every use.
MIXED_ROWS = 64
#: How far the trees may be from the model, as shares of the outputs' spread: always, and by its rounding.
TOLERANCE, ROUNDING_TOLERANCE = 1e-6, 1e-2
#: A sum of n trees rounds by about sqrt(n) units in its last place. So many times that is still rounding.
ROUNDING_MARGIN = 8
#: The rows on which other scales are tried, only to word a refusal.
HINT_ROWS = 256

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
            _READ[model] = read_wrappers.read(model.final)
    ensemble = _READ[model]
    if ensemble is not None:
        check_steps(model.steps)
    return ensemble


def check_trees(
    model: Predictor, ensemble: Ensemble, rows: pd.DataFrame, background: pd.DataFrame
) -> CheckedTrees:
    """Raise `Unserved` unless the trees give the model's outputs on these rows, and on mixtures of them."""
    # Rows need not show this: where a class is rare, all that are tried may have one output.
    if ensemble.probabilities and model.scale == "log-odds":
        raise Unserved("its trees add up with scale='probability', and not on this scale")
    outputs = np.vstack([model.outputs(rows), model.outputs(background)])  # [rows + background, outputs]
    table = _stacked(rows, background)
    cells = _cells(model, ensemble, table)  # [features, rows + background]
    sums = _sums(ensemble, cells)  # [rows + background, sums]
    slopes = _slopes(ensemble, sums, outputs)
    if slopes is None:
        raise Unserved(_why_no_sum(model, ensemble, table, sums))

    count = len(rows)
    trees = CheckedTrees(
        ensemble=ensemble,
        rows=cells[:, :count],
        background=cells[:, count:],
        columns=source_columns(table, cells, functools.partial(_cells, model, ensemble)),
        slopes=slopes,
        outputs=outputs[:count],
        base=outputs[count:].mean(0),
    )
    _check_mixed_rows(model, trees, rows, background, sums, outputs)
    return trees


def _check_mixed_rows(
    model: Predictor,
    trees: CheckedTrees,
    rows: pd.DataFrame,
    background: pd.DataFrame,
    sums: np.ndarray,
    outputs: np.ndarray,
) -> None:
    """Compare the trees with the model on rows that take about half of their cells from the background.

    Those reach leaves that no real row does, and show a feature that was traced to the wrong column.
    ``sums`` and ``outputs`` are those of the rows, and then of the background.
    """
    rng = np.random.default_rng(0)
    row = rng.integers(len(rows), size=MIXED_ROWS)
    other = rng.integers(len(background), size=MIXED_ROWS)
    keeps_own = rng.random((MIXED_ROWS, len(model.names))) < 0.5  # [mixed rows, columns]
    each = np.arange(MIXED_ROWS)

    mixer = model.mixer(rows.iloc[row], background.iloc[other])
    by_model = mixer(each, each, keeps_own[:, None])[:, 0]  # [mixed rows]

    mixed_cells = np.where(keeps_own.T[trees.columns], trees.rows[:, row], trees.background[:, other])
    change = _sums(trees.ensemble, np.ascontiguousarray(mixed_cells)) - sums[row]
    by_trees = outputs[row] + change @ trees.slopes.T  # [mixed rows, outputs]

    misses = by_trees[each, model.chosen(rows.iloc[row])] - by_model
    if np.abs(misses).max() > _tolerance(trees.ensemble, np.vstack([outputs, by_trees])):
        raise Unserved("its trees do not give its outputs on rows that mix the cells of two")


def _stacked(rows: pd.DataFrame, background: pd.DataFrame) -> pd.DataFrame:
    """One table of both. A categorical column stays so, which pandas gives up if the categories differ."""
    table = pd.concat([rows, background], ignore_index=True)
    lost = [name for name in rows if rows[name].dtype == "category" and table[name].dtype != "category"]
    return table.astype(dict.fromkeys(lost, "category"))


def _cells(model: Predictor, ensemble: Ensemble, table: pd.DataFrame) -> np.ndarray:
    """``[features, rows]``: a table as the trees see it, after the steps of a pipeline."""
    inputs = model.transform(table)
    with _reading():
        return np.ascontiguousarray(ensemble.cells(inputs, ensemble.features).T, dtype=float)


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
    """``[rows, sums]``: the totals of the leaves that each row reaches. A class often has its own sum."""
    from relate_plugins.explainers.trees import kernel

    sums = np.zeros((cells.shape[1], ensemble.sums))
    kernel.add_sums(ensemble.nodes, cells, sums)
    return sums


def _slopes(ensemble: Ensemble, sums: np.ndarray, outputs: np.ndarray) -> np.ndarray | None:
    """The ``[outputs, sums]`` map for which outputs = sums @ map.T + a constant, or None.

    Only the known maps are tried. One that was fitted could hide a mismatch.
    """
    tolerance = _tolerance(ensemble, outputs)
    for known in _known_maps(sums.shape[1], outputs.shape[1]):
        for gain in ensemble.gains:
            slopes = gain * known
            constants = outputs - sums @ slopes.T  # [rows, outputs]: alike in all rows if the map is right
            if np.ptp(constants, axis=0).max() <= tolerance:
                return slopes
    return None


def _known_maps(sums: int, outputs: int) -> list[np.ndarray]:
    """The outputs are the sums as they are, or the sums are logits. Each map is ``[outputs, sums]``."""
    as_they_are = np.eye(sums)
    as_logits = np.ascontiguousarray(Predictor.centre_logits(as_they_are).T)
    return [known for known in (as_they_are, as_logits) if len(known) == outputs]


def _tolerance(ensemble: Ensemble, outputs: np.ndarray) -> float:
    """How far the trees may be from these outputs: a sliver of their spread, and the library's rounding."""
    spread = np.ptp(outputs, axis=0).max()
    last_place = np.finfo(ensemble.precision).eps * np.abs(outputs).max()
    rounding = ROUNDING_MARGIN * last_place * len(ensemble.trees) ** 0.5
    return float(TOLERANCE * spread + min(rounding, ROUNDING_TOLERANCE * spread))


def _why_no_sum(model: Predictor, ensemble: Ensemble, table: pd.DataFrame, sums: np.ndarray) -> str:
    """The reason for a refusal, which names another scale if the trees add up on one."""
    for scale in {"probability", "margin"} - {model.scale}:
        with contextlib.suppress(RelateError):  # a scale that this model does not have
            outputs = model.replace(scale=scale).outputs(table.iloc[:HINT_ROWS])
            if _slopes(ensemble, sums[:HINT_ROWS], outputs) is not None:
                return f"its trees add up with scale={scale!r}, and not on this scale"
    return "its trees do not add up to the output that is explained"
