"""The sampler for black boxes: each contribution's error, rows' independence, and the calls that it saves."""

import numpy as np
import pandas as pd
import pytest

import relate
from relate_plugins import SHAP
from tests.plugins.explainers.definitions import brute_force, mixed_table, tangle


def normal(rows, p, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, p))


def exact_contributions(function, rows, background):
    settings = {"max_background": len(background), "max_rows": len(rows), "budget": 2 ** rows.shape[1]}
    scores = relate.explain(function, rows, background=background, **settings)
    assert scores.exact and (scores.contributions_stderr() == 0).all(axis=None)
    return scores.contributions()


@pytest.mark.parametrize("draws", [24, 60, 80, 240], ids=["few", "most", "all once", "four rounds"])
def test_contributions_add_up_and_lie_within_two_errors(draws):
    function, rows, background = tangle(7), 2 * normal(80, 7), 2 * normal(60, 7, 1)
    truth = exact_contributions(function, rows, background)
    # A walk takes 15 evaluations. The cap would otherwise go to the first rows' draws, so they come in parts.
    settings = {"interactions": False, "budget": 60, "max_evaluations": 20 * 15 * draws}
    runs = [relate.explain(function, part, background=background, **settings) for part in np.split(rows, 4)]
    found = np.vstack([run.contributions() for run in runs])
    claimed = np.vstack([run.contributions_stderr() for run in runs])
    np.testing.assert_allclose(found.sum(1), function(rows) - function(background).mean())
    errors = found - truth.to_numpy()
    assert 0.91 < (np.abs(errors) <= 2 * claimed).mean() < 0.99
    assert 0.85 < np.sqrt((errors**2).mean() / (claimed**2).mean()) < 1.15


def test_at_equal_calls_new_background_rows_beat_all_coalitions_of_a_few():
    function, rows, background = tangle(9), normal(10, 9), normal(200, 9, 1)
    truth = exact_contributions(function, rows, background)
    few = relate.explain(function, rows, background=background, max_background=16)
    many = relate.explain(function, rows, background=background, max_evaluations=few.details["evaluations"])
    assert few.details["engine"] == "enumeration" and len(many.rows) == 10
    assert np.linalg.norm(many.contributions() - truth) < 0.3 * np.linalg.norm(few.contributions() - truth)


def test_against_a_small_background_the_regression_beats_single_draws_at_equal_calls():
    function, rows, background = tangle(12), normal(10, 12), normal(2, 12, 1)
    truth = exact_contributions(function, rows, background)
    fitted = relate.explain(function, rows, background=background, budget=2048)
    cap = fitted.details["evaluations"]
    drawn = relate.explain(function, rows, background=background, budget=2048, max_evaluations=cap)
    assert fitted.details["engine"] == "paired regression" != drawn.details["engine"]
    assert np.linalg.norm(fitted.contributions() - truth) < 0.5 * np.linalg.norm(
        drawn.contributions() - truth
    )


def test_a_row_gets_the_same_contributions_in_any_batch():
    X, _ = mixed_table(300)
    X = X.assign(g=np.arange(300) % 7, h=X.a**2)

    def function(rows):
        return np.tanh(
            rows.a * rows.b + rows.g * (rows.d == "red") * rows.h + rows.c.isna() * rows.e * rows.f
        )

    model = relate.Predictor(function, X)
    sampler = SHAP(max_background=30)._contribution_sampler(model, model.frame(X[40:]))
    together = sampler.values(X[:20])
    assert (together.variance > 0).all()
    np.testing.assert_allclose(together.values.sum(1) + sampler.base, function(X[:20]))
    retyped = X.astype({"g": float, "d": "category"})
    for table, positions in [(X, [5]), (X, [19, 3, 3, 0]), (retyped, [0, 7])]:
        alone = sampler.values(table.iloc[positions].reset_index(drop=True))
        np.testing.assert_allclose(alone.values, together.values[positions], atol=1e-12)
    scores = relate.explain(model, X[:20], background=X[40:], interactions=False, max_background=30)
    np.testing.assert_allclose(scores.contributions(), together.values, atol=1e-12)


@pytest.mark.parametrize("groups", [None, {"both": [0, 13]}])
def test_the_model_is_not_asked_about_cells_that_agree(groups):
    rows, background, calls = np.zeros((2, 20)), np.zeros((3, 20)), []
    varying = [2, 11, 13]
    rows[:, varying], background[:, varying] = normal(2, 3), normal(3, 3, 1)
    function = tangle(20)
    scores = relate.explain(
        lambda x: calls.append(len(x)) or function(x), rows, background=background, column_groups=groups
    )

    def of_varying(x):
        return function(pd.DataFrame(np.asarray(x), columns=varying).reindex(columns=range(20), fill_value=0))

    # Second differences are exact for three players.
    truth = brute_force(of_varying, rows[:1, varying], background[:, varying])
    assert scores.local_pairs()["x2", "x11"][0] == pytest.approx(2 * truth[0, 1])
    assert (scores.local_pairs() != 0).sum(axis=1).tolist() == [3, 3]
    assert (scores.contributions() != 0).sum(axis=1).tolist() == [3, 3]
    assert scores.details["evaluations"] <= sum(calls) < 1000  # one draw alone has 400 coalitions


def test_equal_rows_do_not_pass_for_independent_evidence():
    rows, background = normal(1, 8).repeat(100, axis=0), normal(500, 8, 1)
    scores = relate.explain(tangle(8), rows, background=background, interactions=False, max_background=20)
    stderr = scores.importance().set_index("column")["stderr"]
    assert (stderr >= 0.99 * scores.contributions_stderr().iloc[0][stderr.index]).all()


def test_a_method_that_samples_and_gives_no_errors_does_not_claim_zero():
    description = {"method": "mine", "quantity": "interaction", "contributions": np.ones((1, 2))}
    scores = relate.EdgeScores(["a", "b"], np.ones((1, 2, 2)), exact=False, **description)
    assert scores.contributions_stderr().isna().all(axis=None)
