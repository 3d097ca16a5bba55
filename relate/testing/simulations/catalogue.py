"""The cases by name."""

import inspect
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from relate.errors import RelateError, check_number, listing
from relate.runtime.seeds import choose_seed
from relate.testing.simulations import hard_graphs, hard_tables, related_columns, related_rows, targets
from relate.testing.simulations.flats import flats
from relate.testing.simulations.simulation import Simulation
from relate.testing.simulations.tsang_suite import SUITE, suite_function

CASES: dict[str, Callable[..., Simulation]] = {
    "gaussian": related_columns.gaussian,
    "blocks": related_columns.blocks,
    "chains": related_columns.chains,
    "spread": related_columns.spread,
    "linear-dag": partial(related_columns.random_dag, True),
    "nonlinear-dag": partial(related_columns.random_dag, False),
    "intervened-chain": partial(related_columns.intervened, [("a", "b"), ("b", "c")]),
    "intervened-fork": partial(related_columns.intervened, [("b", "a"), ("b", "c")]),
    "products": targets.products,
    "verdicts": targets.verdicts,
    "sorted": targets.sorted_verdicts,
    "accidental-quiet": partial(targets.accidental, 0.12, 0.3, rows=4000),
    "accidental-noisy": partial(targets.accidental, 0, 2, rows=2000),
    **{name: partial(suite_function, name) for name in SUITE},
    "repeats": related_rows.repeats,
    "series": partial(related_rows.series, 0.95, 0),
    "linked-series": partial(related_rows.series, 0.95, 0.5),
    "walks": partial(related_rows.series, 1, 0),
    "concepts": targets.concepts,
    "flats": flats,
    "additive-skewed": hard_tables.skewed,
    "additive-steps": hard_tables.steps,
    "additive-50-categories": partial(hard_tables.categories, 50),
    "additive-100-categories": partial(hard_tables.categories, 100),
    "additive-close": hard_tables.close,
    "additive-spikes": hard_tables.spikes,
    "additive-heavy": hard_tables.heavy_noise,
    "additive-uneven": hard_tables.uneven_noise,
    "additive-rare": hard_tables.rare_class,
    "additive-clustered": hard_tables.clustered,
    "additive-series": hard_tables.autocorrelated,
    "additive-real": hard_tables.on_columns,
    "weak-interaction": hard_tables.weak_interaction,
    "no-edge-product": partial(hard_graphs.computed, operator.mul),
    "no-edge-ratio": partial(hard_graphs.computed, operator.truediv),
    "no-edge-maximum": partial(hard_graphs.computed, np.maximum),
    "no-edge-zeros": hard_graphs.zero_unless_active,
    "no-edge-50-categories": partial(hard_graphs.shared_categories, 50),
    "no-edge-200-categories": partial(hard_graphs.shared_categories, 200),
    "no-edge-panel": hard_graphs.panel,
    "no-edge-wild": hard_graphs.wild_cells,
    "no-edge-real": hard_graphs.shuffled_columns,
    "joint-parents": hard_graphs.joint_parents,
    "parity": hard_graphs.parity,
    "triple-product": targets.triple_product,
}


def simulate(name: str, rows: int | None = None, seed: int = 0, **settings: Any) -> Simulation:
    """Generate a table whose truth is known.

    Parameters
    ----------
    name : str
        A graph among the columns: "gaussian", "blocks", "chains", "spread", "linear-dag", "nonlinear-dag",
        "intervened-chain" or "intervened-fork". A known function: "products", "verdicts", "sorted",
        "accidental-quiet", "accidental-noisy", or "F1" to "F10". Rows that are not independent: "repeats",
        "series", "linked-series" or "walks". Classes made of concepts: "concepts".
        The table of ``relate demo``: "flats". Hard tables with no interaction: "additive-" and then
        "skewed", "steps", "50-categories", "100-categories", "close", "spikes", "heavy", "uneven", "rare",
        "clustered", "series" or "real"; and with one that is hard to find, "weak-interaction".
        Hard tables in which a, b and c are independent given the rest: "no-edge-" and then "product",
        "ratio", "maximum", "zeros", "50-categories", "200-categories", "panel" or "wild". Columns that
        follow others only jointly: "joint-parents" and "parity"; and a target that does, "triple-product".
    rows : int, optional
        By default, as many as relate's own benchmarks use.
    seed : int
    **settings
        ``columns``, for "gaussian", "blocks" and the two DAGs, which also take ``edges``.
        ``class_concepts``, for "concepts": a table of 0 and 1, with a row for each class and a column
        for each concept.
        ``problem``, for the hard tables but "heavy", "uneven" and "rare": "regression" or "classification".
        ``table``, for "additive-real": a DataFrame, whose columns get a planted target. For
        "no-edge-real", each of its columns is shuffled on its own.

    Returns
    -------
    Simulation
        With ``X``, ``y``, the truths ``dependence``, ``interaction`` and ``directed``, and the true
        ``function``. What a case does not have is None.

    Examples
    --------
    >>> case = simulate("verdicts", rows=200)
    >>> bool(case.interaction.loc["x5", "x6"]), bool(case.dependence.loc["x5", "x6"])
    (True, False)
    """
    if not isinstance(name, str) or name not in CASES:
        raise RelateError(f"No case is named {name!r}. The cases are {listing(CASES, most=100)}.")
    if unknown := set(settings) - set(inspect.signature(CASES[name]).parameters):
        raise RelateError(f"The case {name!r} has no setting {listing(sorted(unknown))}.")
    if rows is not None:
        settings["rows"] = rows
    for size in ("rows", "columns"):
        check_number(size, settings.get(size, 1), whole=True, least=1)
    return CASES[name](choose_seed(seed), **settings)
