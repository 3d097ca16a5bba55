"""What each concept's reading says about the target, once the true concepts are known.

That is the conditional mutual information I(reading; target | true concepts). An encoder's honest doubt
depends on the concepts and on noise alone, so it has none.

The target is fitted from the true concepts, with any pairs that act together. Each reading is cleared of
all that this model can express, and gets a score test against its residuals.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri
from torch import Tensor

from relate.concepts.encoder.beliefs import Reader, Reading, is_known
from relate.errors import RelateError
from relate.inference.interactions.search import PairSearch
from relate.stats.additive import AdditiveModel
from relate.stats.bases import Variable
from relate.stats.families import Gaussian, Response
from relate.stats.score_tests import ScoreTester

#: The chance that a model with no leak has any concept flagged. More finds smaller leaks, and false ones.
LEVEL = 0.05
#: With fewer fully labelled rows, the test's distribution cannot be relied on.
FEWEST_ROWS = 50
#: A combination of the true concepts that so many rows share gets an effect of its own. Fewer follow more
#: of what pairs miss, and cost power.
FEWEST_ALIKE = 5
#: The labels are taken to fix the class only if this share of the rows repeat another row's labels.
LEAST_REPEATED_SHARE = 0.5
#: The principal components of a concept's embeddings that are tested. More see more, and each less well.
EMBEDDING_COMPONENTS = 16
#: Beyond so many classes the rarest are taken as one. Each costs time, and a share of the level.
MOST_CLASSES = 20
#: A function with less than this share of the largest spread is rounding error.
LEAST_SPREAD = 1e-5


class Leakage(NamedTuple):
    #: As ``ConceptModel.concept_leakage`` gives it.
    table: pd.DataFrame
    #: The rows that were used, and those that were not because a label is missing or soft.
    rows: int
    left_out: int
    #: Whether the true concepts fix the class, so that a leak has nothing to add.
    labels_fix_target: bool
    #: How many of the rarest classes were taken as one.
    pooled_classes: int


def measure_leakage(
    reader: Reader, reading: Reading, truth: Tensor, target: np.ndarray, units: np.ndarray | None = None
) -> Leakage:
    """``target`` holds class positions as integers, or numbers. Rows that share a unit may be dependent."""
    # A reading could stand in for another concept's missing label, which would pass for a leak.
    certain = (truth.amax(2) == 1) | ~reader.discrete
    complete = (is_known(truth) & certain).all(1)
    count = int(complete.sum())
    if count < FEWEST_ROWS:
        raise RelateError(
            f"Leakage needs at least {FEWEST_ROWS} rows in which every concept has a label that is not "
            f"soft, and there are {count}; pass more labelled rows."
        )
    left_out = len(target) - count
    reading, truth, target = reading.take(complete), truth[complete], target[complete.numpy()]
    if units is not None:
        units = pd.factorize(units[complete.numpy()])[0]

    labels = reader.to_labels(truth).double().numpy()
    discrete = reader.discrete.numpy()
    combinations = np.unique(labels[:, discrete], axis=0, return_inverse=True)[1]
    table = pd.DataFrame({"concept": reader.concepts.names, "leakage": 0.0, "stderr": 0.0, "leaks": False})
    if _fixed_by(combinations, target):
        return Leakage(table, count, left_out, True, 0)

    response, pooled_classes = _response(target)
    search = _fit_target(labels, discrete, combinations, response, units)
    tester = ScoreTester(search.model.fit, units)
    free_outputs = response.family.free_outputs(response.outputs)
    for j in range(len(table)):
        functions = _functions(reader, reading, truth, j)
        if not functions.shape[1]:  # the reading follows from the label
            continue
        test = tester.test(search.projection.cleared(functions.__getitem__))

        # The statistic is 2 * rows * information, as a chi-squared variable with that non-centrality.
        statistic = max(test.gain, 0) * free_outputs / response.outputs
        variance = 2 * functions.shape[1] * free_outputs + 4 * statistic
        table.loc[j, ["leakage", "stderr"]] = statistic / (2 * count), variance**0.5 / (2 * count)
        table.loc[j, "leaks"] = test.p_value <= LEVEL / len(table)
    return Leakage(table, count, left_out, False, pooled_classes)


def caveats(leakage: Leakage) -> list[str]:
    """What the figures do not cover."""
    said = []
    if leakage.left_out:
        said.append(
            f"Leakage is measured on {leakage.rows:,} rows; the other {leakage.left_out:,} have a concept "
            "whose label is missing or soft."
        )
    if leakage.pooled_classes:
        said.append(f"For leakage, the {leakage.pooled_classes:,} rarest classes are taken as one.")
    return said


def _fixed_by(combinations: np.ndarray, target: np.ndarray) -> bool:
    """Whether rows with the same concepts, of which there are many, always have the same target."""
    distinct = int(combinations.max()) + 1
    with_target = len(np.unique(np.column_stack([combinations, target]), axis=0))
    return with_target == distinct and distinct <= (1 - LEAST_REPEATED_SHARE) * len(target)


def _response(target: np.ndarray) -> tuple[Response, int]:
    """The target with its family, and how many classes were pooled."""
    if target.dtype.kind == "f":
        return Response.of(Gaussian(), target), 0
    _, classes, counts = np.unique(target, return_inverse=True, return_counts=True)
    frequency_ranks = np.argsort(-counts, kind="stable").argsort()
    codes = frequency_ranks[classes].clip(max=MOST_CLASSES - 1)
    pooled = len(counts) - MOST_CLASSES + 1 if len(counts) > MOST_CLASSES else 0
    return Response.of_classes(codes, max(int(codes.max()) + 1, 2)), pooled


def _fit_target(
    labels: np.ndarray,
    discrete: np.ndarray,
    combinations: np.ndarray,
    response: Response,
    units: np.ndarray | None,
) -> PairSearch:
    """The target from the true concepts: each alone, their common combinations, and pairs that pass."""
    variables = [
        Variable(column.astype(np.int32), ordered=False) if is_discrete else Variable(column, ordered=True)
        for column, is_discrete in zip(labels.T, discrete, strict=True)
    ]
    is_common = np.bincount(combinations)[combinations] >= FEWEST_ALIKE
    variables.append(Variable(np.where(is_common, combinations, -1).astype(np.int32), ordered=False))

    candidates = np.ones((len(variables), len(variables)), bool)
    candidates[:, -1] = False
    search = PairSearch(AdditiveModel(variables, response), candidates, units)
    search.confirm_likeliest()
    return search


def _functions(reader: Reader, reading: Reading, truth: Tensor, concept: int) -> np.ndarray:
    """``[rows, any]``: what a head could read from one concept beyond its label, standardised.

    For categories that is how sure the encoder is of the true one, and how much it leans to each; for a
    number, its error. The principal components of any embeddings follow.
    """
    width = reader.concepts.nodes[concept].width
    beliefs = reading.beliefs[:, concept, :width].double().numpy()
    true = truth[:, concept, :width].double().numpy()
    values = true.argmax(1)  # 0 throughout for a number
    functions = beliefs - true
    if reader.discrete[concept]:
        # The other categories are summed, since 1 - p would round a sure reading to nothing.
        others = beliefs @ (1 - np.eye(width))
        angles = np.arctan2(beliefs, others)  # in the order of the odds, and finite
        functions = np.column_stack([angles[np.arange(len(values)), values], angles[:, 1:]])
    by_value = pd.DataFrame(functions).groupby(values)
    shares = (by_value.rank() - 0.5).div(by_value[0].transform("size"), axis=0)
    normal_scores = ndtri(shares.to_numpy())

    extras = reading.extras[:, concept].double().numpy()
    columns = [_centred(normal_scores, values)]
    if extras.shape[1]:
        components, spreads, _ = np.linalg.svd(_centred(extras, values), full_matrices=False)
        columns.append(components[:, spreads > LEAST_SPREAD * spreads[0]][:, :EMBEDDING_COMPONENTS])
    joined = np.hstack(columns)
    varying = joined[:, joined.std(0) > LEAST_SPREAD]
    return (varying / varying.std(0)).astype(np.float32)


def _centred(columns: np.ndarray, groups: np.ndarray) -> np.ndarray:
    return columns - pd.DataFrame(columns).groupby(groups).transform("mean").to_numpy()
