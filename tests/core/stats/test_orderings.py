import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from relate.stats.orderings import auc_by_row, concordance_by_row
from relate.stats.sampling import draw_by_weight
from relate.stats.standard_errors import mean_and_error


def survival(seed, rows):
    rng = np.random.default_rng(seed)
    risks = rng.normal(size=rows).round(1)
    return rng.random(rows) < 0.6, rng.exponential(np.exp(-risks)).round(1), risks, rng.integers(1, 5, rows)


@pytest.mark.parametrize("seed", range(5))
def test_the_concordance_index_is_that_of_all_pairs(seed):
    events, times, risks, weights = survival(seed, 80)
    outlives = (times[:, None] < times) | ((times[:, None] == times) & ~events)
    pairs = events[:, None] * outlives * np.outer(weights, weights)
    expected = np.average((1 + np.sign(risks[:, None] - risks)) / 2, weights=pairs)
    by_row = concordance_by_row(events, times, risks, weights)
    assert np.average(by_row, weights=weights) == pytest.approx(expected)


def test_its_error_is_its_scatter_between_samples():
    samples = [survival(seed, 150) for seed in range(150)]
    means, errors = np.transpose([mean_and_error(concordance_by_row(*one), None, one[-1]) for one in samples])
    assert errors.mean() == pytest.approx(means.std(), rel=0.15)


def test_the_weighted_auc_is_scikit_learns():
    events, _, risks, weights = survival(0, 200)
    by_row = auc_by_row(events.astype(int), np.column_stack([-risks, risks]), weights)
    expected = roc_auc_score(events, risks, sample_weight=weights)
    assert np.average(by_row, weights=weights) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(5))
def test_each_row_is_drawn_as_often_as_its_weight_asks(seed):
    weights = np.random.default_rng(seed).lognormal(size=100)
    drawn = draw_by_weight(weights, seed)
    assert len(drawn) == round(weights.sum() ** 2 / np.square(weights).sum())
    assert np.abs(np.bincount(drawn, minlength=100) - len(drawn) * weights / weights.sum()).max() < 1
