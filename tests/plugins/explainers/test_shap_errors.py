"""What shap and ablation say of their own errors, and what they make of noise."""

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor

import relate
from tests.plugins.explainers.definitions import tangle


def normal(rows, p, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, p))


def figures(scores):
    """Every pair's score and every column's importance, and their errors, in a fixed order."""
    pairs = scores.pairs().sort_values(["source", "target"])
    columns = scores.importance().sort_values("column")
    errors = pairs["stderr"] if "stderr" in pairs else np.zeros(len(pairs))
    return np.r_[pairs["score"], columns["importance"]], np.r_[errors, columns["stderr"]]


@pytest.mark.parametrize("kind", ["black box", "few coalitions", "trees"])
def test_two_errors_cover_the_value_on_the_whole_table(kind):
    X, model = normal(240, 5), tangle(5)
    settings = {"max_rows": 80, "max_background": 12}
    if kind == "trees":
        model = HistGradientBoostingRegressor(max_iter=10, learning_rate=0.5).fit(X, model(X))
        settings = {"max_rows": 240, "max_background": 24}
    truth, _ = figures(relate.explain(model, X, max_rows=240, max_background=240))
    if kind == "few coalitions":
        settings |= {"pairs": [(0, 1)], "budget": 16}
        truth = truth[[0, *range(10, 15)]]
    found, errors = np.array(
        [figures(relate.explain(model, X, random_state=s, **settings)) for s in range(8)]
    ).swapaxes(0, 1)
    assert (np.abs(found - truth) <= 2 * errors).mean() >= 0.9
    assert np.median(errors / truth) < 0.3 and abs(np.median(found / truth) - 1) < 0.1


@pytest.mark.parametrize("method", ["shap", "ablation"])
@pytest.mark.parametrize("background", [None, np.zeros((1, 4))])
def test_a_noisy_additive_model_is_called_random_and_not_interacting(method, background):
    rng = np.random.default_rng(0)
    scores = relate.explain(
        lambda x: x.sum(1) + rng.normal(size=len(x)), normal(200, 4), method, background=background
    )
    pairs = scores.pairs()
    assert any("model is random" in note for note in scores.notes) and not scores.exact
    assert (pairs["score"] - 2 * pairs["stderr"] < 0.05).all()
    assert pairs["score"].mean() < scores.local_pairs().abs().mean(axis=None) / 3


def test_a_report_finds_a_real_pair_in_the_noise_and_no_other(tmp_path):
    rng, X = np.random.default_rng(0), normal(300, 4)
    report = relate.report(
        lambda x: x.sum(1) + x[:, 0] * x[:, 1] + rng.normal(size=len(x)),
        X,
        methods=["ablation", "shap"],
        graph=relate.learn_graph(X, "full"),
    )
    assert report.pairs.query("interacting")[["source", "target"]].to_numpy().tolist() == [["x0", "x1"]]
    report.save(tmp_path / "report.html")
    assert "<li>The model is random" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_rows_meet_different_background_rows_and_still_share_one_base():
    X, weights = normal(400, 4), np.array([3.0, 1, 0, 0])
    scores = relate.explain(lambda x: x @ weights, X, max_rows=100, max_background=4)
    rows, background = X[scores.rows], X[scores.details["background_rows"]]
    assert len(background) == 400 and not scores.exact
    np.testing.assert_allclose(scores.base_values, (background @ weights).mean())
    np.testing.assert_allclose(scores.contributions().sum(axis=1) + scores.base_values, rows @ weights)
    misses = scores.contributions().to_numpy() - (rows - background.mean(0)) * weights
    # Four shared background rows would put every row off by the same amount, about 1.5 for the first column.
    assert np.abs(misses.mean(0)).max() < 0.15 and misses.std(0).max() < 0.6
    assert np.abs(misses[:, 2:]).max() < 1e-12


@pytest.mark.parametrize("method", ["shap", "ablation"])
def test_a_few_rows_as_their_own_background_warn(method, recwarn):
    with pytest.warns(relate.RelateWarning, match="own background"):
        relate.explain(tangle(3), normal(5, 3), method)
    recwarn.clear()
    relate.explain(tangle(3), normal(5, 3), method, background=normal(5, 3))
    relate.explain(tangle(3), normal(40, 3), method)
    assert not recwarn.list
