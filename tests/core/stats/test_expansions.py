"""A variable's functions, and the search for products, against their definitions."""

import itertools

import numpy as np
import pytest

from relate.stats.expansions import expand
from relate.stats.product_screen import clear_products


@pytest.mark.parametrize("kind", ["normal", "zeros", "counts", "categories"])
def test_functions_are_centred_uncorrelated_and_zero_where_missing(kind):
    rng = np.random.default_rng(0)
    cells = {
        "normal": rng.standard_normal(3000),
        "zeros": rng.exponential(size=3000) * (rng.random(3000) < 0.3),
        "counts": rng.poisson(2, 3000),
        "categories": rng.integers(120, size=3000),
    }[kind].astype(float)
    cells[:100] = np.nan
    functions = expand(cells, categorical=kind == "categories").functions(200)
    with_constant = np.vstack([np.ones(2900), functions[:, 100:]])
    np.testing.assert_allclose(with_constant @ with_constant.T / 2900, np.eye(len(with_constant)), atol=0.01)
    assert not functions[:, :100].any()
    assert len(functions) == 119 if kind == "categories" else len(functions) >= 7


def test_products_are_scored_as_by_brute_force():
    rng = np.random.default_rng(0)
    factors, owners = rng.standard_normal((6, 1500)), np.array([0, 1, 2, 3, 4, 4])
    residual = factors[0] * factors[1] + factors[1:4].prod(0) + factors[4] * factors[5]
    scores = {}
    for members in [*itertools.combinations(range(6), 2), *itertools.combinations(range(6), 3)]:
        terms = residual * factors[list(members)].prod(0)
        scores[members] = terms.sum() ** 2 / np.square(terms).sum()
    found = clear_products(residual[None], factors, owners, most_in_threes=6, level=0.01)
    assert [members for _, _, members in found] == [(0, 1), (1, 2, 3)]
    assert [score for score, _, _ in found] == pytest.approx([scores[0, 1], scores[1, 2, 3]])
