import numpy as np
from sklearn.ensemble import RandomForestRegressor

import relate
from relate_plugins import SHAP, Ablation
from relate_plugins.explainers.budget import Budget, Counts


def test_a_budget_is_overspent_only_for_the_least_counts():
    rng = np.random.default_rng(0)
    for _ in range(500):
        evaluations, cost = rng.integers(1, 10**6), rng.integers(1, 2000)
        most, least = Counts(200, 32), Counts(16, int(rng.integers(1, 9)))
        counts = Budget(evaluations, most, enough_rows=128).counts(cost, least)
        assert least.rows <= counts.rows <= most.rows
        assert least.background <= counts.background <= most.background
        assert counts == least or counts.rows * counts.background * cost <= evaluations


def test_the_cost_limit_pays_for_enough_rows_against_the_whole_background():
    budget = Budget(51_200, Counts(200, 16), enough_rows=32)
    assert budget.cost_limit() == 100
    assert budget.counts(100, least=Counts(1, 1)) == (32, 16)
    assert budget.counts(101, least=Counts(1, 1)).background < 16


def test_shap_declares_itself_fast_only_on_trees():
    X = np.random.default_rng(0).normal(size=(40, 3))
    forest = RandomForestRegressor(2, max_depth=3, random_state=0).fit(X, X[:, 0] * X[:, 1])
    assert SHAP(background=X).is_fast(relate.Predictor(forest, X))
    assert not SHAP(background=X).is_fast(relate.Predictor(lambda x: forest.predict(x), X))


def test_a_copy_without_pairs_gives_only_the_contributions():
    X = np.random.default_rng(0).normal(size=(40, 3))
    model = relate.Predictor(lambda x: x[:, 0] * x[:, 1] + x[:, 2], X)
    background = model.frame(X[:5])
    alone = relate.explain(model, X, SHAP(pairs=[(0, 1)], background=background).without_pairs())
    np.testing.assert_allclose(alone.contributions()["x2"], X[:, 2] - X[:5, 2].mean(), atol=1e-9)
    assert alone.pairs().empty
    assert Ablation().without_pairs() is None and SHAP(engine="tree").without_pairs() is None


def test_centred_logits_are_log_odds_or_log_probabilities_less_their_mean():
    logits = np.random.default_rng(0).normal(size=(5, 3))
    centre = relate.Predictor.centre_logits
    logs = logits - np.log(np.exp(logits).sum(1, keepdims=True))
    np.testing.assert_allclose(centre(logits), logs - logs.mean(1, keepdims=True))
    log_odds = logits[:, 1:2] - logits[:, :1]
    for given in (logits[:, :2], log_odds):
        np.testing.assert_allclose(centre(given), np.hstack([-log_odds, log_odds]))
