"""The search as a structure uses it: which pairs does the task need an edge for?"""

import numpy as np

from relate.data.rows import Rows
from relate.inference.interactions.results import MOST_CLASSES
from relate.inference.interactions.search import PairSearch
from relate.inference.variables import Variables
from relate.stats.additive import AdditiveModel
from relate.stats.families import Gaussian, Response
from relate.stats.sampling import draw_rows

#: The pairs are only proposed, so a long table lends no more rows than this.
MOST_ROWS = 40_000
#: The search stops at so many pairs for each column, or in all. More make a denser graph, and a slower fit.
PAIRS_PER_COLUMN = 3
MOST_PAIRS = 100
#: A column or a pair need only be fitted well enough that it does not pass for another. More takes longer.
NUMBER_FUNCTIONS = 12
MOST_PRODUCTS = 32
#: The most evidence of a pair that is not confirmed.
NEARLY_CLEAR = 0.99


def target_evidence(rows: Rows) -> np.ndarray:
    """``[columns, columns]``: -log p of each pair as a share of what it takes to be clear, at 1."""
    size = len(rows.schema)
    evidence = np.zeros((size, size))
    if rows.target is None or size < 2:
        return evidence
    target = rows.target.cpu().numpy()
    used = _of_commonest_classes(target) if rows.schema.classifies else np.arange(len(rows))
    used = used[np.sort(draw_rows(len(used), MOST_ROWS, seed=0))]
    target = target[used]
    if rows.schema.classifies:
        classes, codes = np.unique(target, return_inverse=True)
        response = Response.of_classes(codes, len(classes))
    else:
        response = Response.of(Gaussian(), target)
    variables = Variables.of_rows(rows)
    if not response.varies or not variables.each:
        return evidence

    search = PairSearch(
        AdditiveModel(variables.at(used), response, NUMBER_FUNCTIONS),
        variables.of_different_columns,
        rows._dependence().subset(used).error_units(),
        most_confirmed=min(PAIRS_PER_COLUMN * size, MOST_PAIRS),
        most_products=MOST_PRODUCTS,
    )
    search.confirm_likeliest()
    np.maximum.at(evidence, np.ix_(variables.owners, variables.owners), _shares_of_threshold(search))
    return np.maximum(evidence, evidence.T)


def _of_commonest_classes(classes: np.ndarray) -> np.ndarray:
    """The rows' positions. Among some of the classes the log-odds are what they are among all."""
    commonest = np.argsort(-np.bincount(classes), kind="stable")[:MOST_CLASSES]
    return np.flatnonzero(np.isin(classes, commonest))


def _shares_of_threshold(search: PairSearch) -> np.ndarray:
    """For each pair of variables, from its test if it had one, and otherwise from the screen."""
    needed = -np.log(search.threshold)
    shares = np.where(search.candidates, search.screened / needed, 0).clip(max=NEARLY_CLEAR)
    for pair, test in (search.tests | search.confirmed).items():
        shares[pair] = -np.log(test.p_value) / needed
    return shares
