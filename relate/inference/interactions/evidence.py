"""The search as a structure uses it: which pairs does the task need an edge for?"""

import numpy as np

from relate.data.rows import Rows
from relate.inference.interactions.results import MOST_CLASSES
from relate.inference.interactions.search import PairSearch
from relate.inference.variables import Variables
from relate.stats.additive import AdditiveModel
from relate.stats.families import Gaussian, Response
from relate.stats.product_screen import clear_products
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
#: The search for triples takes a time that grows with its rows, and with the cube of its columns.
TRIPLE_ROWS, MOST_IN_TRIPLES = 4096, 50
#: The chance that it finds one where there is none, and the most that get edges.
TRIPLE_LEVEL, MOST_TRIPLES = 0.01, 3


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
    # The triples' test takes the rows as independent.
    for triple in _triples(search.model, variables.owners) if search.units is None else ():
        among = np.ix_(triple, triple)
        evidence[among] = np.maximum(evidence[among], 1 - np.eye(len(triple)))
    return np.maximum(evidence, evidence.T)


def _triples(model: AdditiveModel, owners: np.ndarray) -> list[tuple[int, int, int]]:
    """Three columns can act together though no two do, as in their product."""
    rows = draw_rows(len(model.response), TRIPLE_ROWS, seed=0)
    varying = [j for j, margin in enumerate(model.margins) if margin.varies][:MOST_IN_TRIPLES]
    if len(varying) < 3:
        return []
    factors = [model.margins[j].functions[model.margins[j].bins[model.levels[j][rows]], 0] for j in varying]
    residuals = model.fit.residuals[rows].T[:1]
    products = clear_products(
        residuals.astype(np.float32),
        np.array(factors, np.float32),
        owners[varying],
        most_in_threes=MOST_IN_TRIPLES,
        level=TRIPLE_LEVEL,
        variances=model.fit.dispersion * model.fit.variances[rows].T[:1],
    )
    return list(dict.fromkeys(members for _, _, members in products if len(members) == 3))[:MOST_TRIPLES]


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
