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

    Columns and the noise e are standard normal unless it says otherwise.

    A graph among the columns:

    - "gaussian": the dGAP paper's two classes. One has a random graph R, the other D + R; only D interacts.
    - "blocks": five blocks of columns, with 30% of the pairs inside a block joined, and 1% between.
    - "chains": four non-linear chains a -> b -> c, in which a and b have no correlation.
    - "spread": x2 = exp(x1 / 2) e, among ten columns.
    - "linear-dag", "nonlinear-dag": a random acyclic graph with additive noise.
    - "intervened-chain", "intervened-fork": a -> b -> c and a <- b -> c, with ``interventions``.
    - "joint-parents", "parity": columns that follow three others only jointly.

    A known function:

    - "flats": the rents of ``relate demo``.
    - "products": y = x1 x2 + sin(3 x3) x4 + 0.3 e, among ten independent columns.
    - "verdicts": y = x1 x2 + sin(2 x3) + x4² + x5 x6 + x7 + x8 + 0.3 e, with correlation 0.6 in x1-x2
      and x3-x4. "sorted" is the same in the order of x1.
    - "accidental-quiet", "accidental-noisy": trees that are fitted to these have pairs that the data lack.
    - "weak-interaction": x1 + x2 + sin(2 x3) + x4 + w x5 x6, with w = 0.15, or 0.5 for classes.
    - "triple-product": the target follows x1 x2 x3, and no two of them.
    - "F1" to "F10": the functions of Tsang, Cheng and Liu (2018), on ten uniform columns.
    - "concepts": inputs that are the principal components of a class's concepts, plus noise.

    Rows that are not independent, with a target that is noise:

    - "repeats": each row comes three times.
    - "series", "walks": AR(0.95) series, and random walks. In "linked-series", x2 also takes x1 / 2.

    Hard tables with no interaction, so that any pair that a method finds is false. Each name is
    "additive-" and then:

    - "skewed", "steps", "close": strongly correlated columns, with bent, stepped or wavy effects.
    - "50-categories", "100-categories": stores, each with its own effect on the target and on x1.
    - "spikes": columns that are 0 in the same half of the rows, with gaps and wild cells.
    - "heavy", "uneven": noise with heavy tails, or whose spread follows two columns.
    - "rare": one class has 3% of the rows.
    - "clustered", "series": rows that are alike within ``groups``, or close in ``time``.
    - "real": your ``table``, with a target that sums a random curve of each of eight columns.

    Hard tables in which a, b and c are independent given the rest. Each name is "no-edge-" and then:

    - "product", "ratio", "maximum": a is that formula of two columns, and b and c follow their sum.
    - "zeros", "wild": the columns are 0, or huge, in the same rows.
    - "50-categories", "200-categories", "panel": each region, or each customer, has its own means.
    - "real": your ``table``, with each column shuffled on its own.

    Parameters
    ----------
    name : str
        One of the above.
    rows : int, optional
        By default, as many as relate's own benchmarks use.
    seed : int
        The same seed gives the same table.
    **settings
        ``columns``, for "gaussian", "blocks" and the two DAGs, which also take ``edges``.
        ``class_concepts``, for "concepts": a table of 0 and 1, with a row for each class and a column
        for each concept.
        ``problem``, for the hard tables but "heavy", "uneven" and "rare": "regression" or "classification".
        ``table``, for "additive-real" and "no-edge-real": a DataFrame.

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
