"""Weights, offsets, folds, rankers and droppable columns, through `relate.report`."""

import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import kendalltau
from sklearn import metrics
from sklearn.base import BaseEstimator
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    PredefinedSplit,
    RepeatedKFold,
    TimeSeriesSplit,
    cross_val_predict,
)
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeRegressor

import relate
from relate.reporting.analysis.droppable import _unused


@pytest.fixture(scope="module")
def rows(normal_table):
    X = normal_table("abc", 150)
    noise = np.random.default_rng(1).standard_normal(150)
    return X, (2 * X.a + X.b + 0.5 * noise).rename("cost")


@pytest.fixture(scope="module")
def report(make_graph):
    """With a graph that is given, and one method, so that only what is tested takes time."""

    def make(model, X, y, **options):
        options = {"graph": make_graph(list("abc")), "methods": ["shap"]} | options
        return relate.report(model, X, y, **options)

    return make


def content(report, tmp_path):
    report.save(tmp_path / "report.html")
    report.save(tmp_path / "report.json")
    return json.loads((tmp_path / "report.json").read_text("utf-8"))


def test_weights_count_as_repeated_rows_whatever_their_unit(rows, report):
    X, y = rows
    model = LinearRegression().fit(X, y)
    counts = np.select([X.a > 0.5, X.c > 1], [8, 0], 1)
    weighted = report(model, X, y, sample_weight=counts)
    repeated = X.loc[X.index.repeat(counts)]
    assert weighted.scores.loc["model", "r2"] == pytest.approx(model.score(repeated, y[repeated.index]))
    expected = (model.coef_ * (repeated - repeated.mean())).abs().mean()
    found = weighted.columns.set_index("column")
    assert ((found["importance"] - expected).abs() < 2 * found["importance_stderr"]).all()
    assert weighted.row(X.a.idxmax())["base"] == pytest.approx(model.predict(repeated).mean(), abs=0.4)

    kept = counts > 0
    scaled = report(model, X.assign(w=1000 * counts)[kept], y[kept], sample_weight="w")
    assert scaled.findings == weighted.findings
    pd.testing.assert_frame_equal(scaled.scores, weighted.scores)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"sample_weight": np.r_[-1, np.ones(149)]}, "negative in 1 rows"),
        ({"sample_weight": np.zeros(150)}, "zero in every row"),
        ({"sample_weight": [None, *range(149)]}, "missing or infinite in 1 rows"),
        ({"sample_weight": np.ones(10)}, "150 rows but sample_weight has 10"),
        ({"sample_weight": ["heavy"] * 150}, "must hold numbers"),
        ({"sample_weight": np.r_[1e6, np.ones(149)]}, "count as 1, and"),
        ({"sample_weight": np.arange(150), "rows": [0]}, "weight is 0"),
        ({"offset": np.r_[-np.inf, np.ones(149)]}, "offset is missing or infinite"),
        ({"cv": 1}, "cv must be"),
        ({"cv": RepeatedKFold(n_splits=2, n_repeats=2)}, "several folds"),
        ({"cv": KFold(3), "groups": np.arange(150) % 10}, "one group on both sides"),
        ({"cv": GroupKFold(3)}, "groups"),
        ({"cv": 5, "groups": np.arange(150) % 3}, "needs as many groups"),
        ({"cv": 3, "train": (None, None)}, "leave out train"),
        ({"cv": 3, "sample_weight": np.arange(150)}, "with weights"),
        ({"cv": 3, "offset": np.arange(150)}, "with an offset"),
    ],
)
def test_a_bad_argument_is_named_with_its_cause(rows, options, cause):
    with pytest.raises(relate.RelateError, match=cause):
        relate.report(KNeighborsRegressor().fit(*rows), *rows, **options)


def test_a_model_that_cannot_be_refitted_is_refused(rows):
    with pytest.raises(relate.RelateError, match="cannot be refitted"):
        relate.report(lambda X: X.a, *rows, cv=3)
    with pytest.raises(relate.RelateError, match="frozen"):
        relate.report(FrozenEstimator(Ridge().fit(*rows)), *rows, cv=3)


def test_each_row_is_scored_and_explained_by_the_model_that_did_not_see_it(rows, report, tmp_path):
    """This tree remembers every row that it has seen."""
    X, y = rows
    tree, folds = DecisionTreeRegressor(random_state=0), KFold(3, shuffle=True, random_state=1)
    expected = cross_val_predict(tree, X, y, cv=folds)
    found = report(tree, X, y, cv=folds, rows=[4, 70])
    assert not hasattr(tree, "tree_")
    assert found.scores.loc["model", "rmse"] == pytest.approx(metrics.root_mean_squared_error(y, expected))
    np.testing.assert_allclose([found.row(label).sum() for label in X.index[::15]], expected[::15], atol=1e-5)
    assert f"{expected[4]:.3}" in " ".join(found.findings).replace("−", "-")
    sections = {section["id"]: section for section in content(found, tmp_path)["sections"]}
    assert [row["name"] for row in sections["folds"]["drivers"] if row["holds"]][:2] == ["a", "b"]


def test_groups_stay_whole_so_remembering_them_earns_nothing(normal_table, report):
    patients = np.arange(200) // 5
    X = normal_table("abcy", 40).iloc[patients].reset_index(drop=True) + 0.01 * normal_table("abcy", 200, 1)
    y = X.pop("y")
    found = report(KNeighborsRegressor(1), X.assign(patient=patients), y, cv=4, groups="patient", methods=[])
    assert found.scores.loc["model", "r2"] < 0 and "than guessing" in found.findings[0]


def test_a_splitter_for_series_sees_the_rows_in_their_order(rows, report, tmp_path):
    X, y = rows
    found = report(Ridge(), X[::-1], y[::-1], cv=TimeSeriesSplit(2), time=X.index[::-1], methods=[])
    predicted = [Ridge().fit(X[:end], y[:end]).predict(X[end : end + 50]) for end in (50, 100)]
    assert found.scores.loc["model", "r2"] == pytest.approx(metrics.r2_score(y[50:], np.ravel(predicted)))
    assert "Left out 50 rows, which no fold tests." in content(found, tmp_path)["notices"]


def test_a_classifiers_folds_get_their_weights(rows, report):
    X, y = rows[0].to_numpy(), rows[1].to_numpy() > 1
    model, weights = make_pipeline(StandardScaler(), LogisticRegression()), 1 + np.arange(150) % 4
    params = {"logisticregression__sample_weight": weights}
    expected = cross_val_predict(model, X, y, cv=KFold(3), method="predict_proba", params=params)
    found = report(model, X, y, cv=KFold(3), sample_weight=weights, methods=[], graph=None)
    loss = metrics.log_loss(y, expected, sample_weight=weights)
    assert found.scores.loc["model", "log_loss"] == pytest.approx(loss)


@pytest.mark.parametrize("as_list", [False, True])
def test_fixed_splits_keep_their_rows_beside_times_and_weights_of_zero(rows, report, as_list):
    X, y = rows
    folds, kept = np.arange(150) // 75, np.arange(150) % 7 > 0
    cv = list(PredefinedSplit(folds).split()) if as_list else PredefinedSplit(folds)
    found = report(Ridge(), X, y, cv=cv, sample_weight=kept, time=np.arange(150) * 61 % 151, methods=[])
    expected = cross_val_predict(Ridge(), X[kept], y[kept], cv=PredefinedSplit(folds[kept]))
    assert found.scores.loc["model", "r2"] == pytest.approx(metrics.r2_score(y[kept], expected))


def test_a_refit_that_fails_says_what_is_amiss(rows):
    X, y = rows
    needs_c = make_pipeline(make_column_transformer((StandardScaler(), ["a", "c"])), Ridge())
    with pytest.raises(relate.RelateError, match="It was not given 'c'"):
        relate.report(needs_c, X, y, cv=2, time="c")
    with pytest.raises(relate.RelateError, match="two classes, and the target has more"):
        relate.report(LogisticRegression(), X, np.arange(150) % 3, cv=2, offset=X.a)
    with pytest.raises(relate.RelateError, match=r"pass KFold\(\)"):
        relate.report(Ridge(), X, y, cv=KFold)


def test_a_search_inside_the_folds_gets_its_groups_and_weights(rows, report):
    X, y = rows
    search = GridSearchCV(make_pipeline(StandardScaler(), Ridge()), {"ridge__alpha": [1]}, cv=GroupKFold(2))
    options = {"cv": 2, "groups": np.arange(150) // 3, "sample_weight": np.exp(X.c / 2), "methods": []}
    pd.testing.assert_frame_equal(
        report(search, X, y, **options).scores, report(search.estimator, X, y, **options).scores
    )


def test_what_multiplies_a_precise_models_error_is_not_slight(normal_table, make_graph):
    X = normal_table(["a", "b", "small", "noise", "error"], 300)
    y = 20 * (X.a + X.b) + X.small + 0.05 * X.pop("error")
    options = {"graph": make_graph(list(X)), "methods": ["shap"]}
    found = relate.report(LinearRegression(), X, y, cv=2, **options)
    assert found.columns["column"][found.columns["droppable"]].tolist() == ["noise"]
    assert "The 3 top drivers all hold in every fold." in found.findings
    found = relate.report(lambda rows: 20 * (rows.a + rows.b) + rows.small**3 / 3, X, y, **options)
    assert found.findings[0].startswith("A linear model does better, by under 2% of its gain")


def test_the_gain_of_an_offset_pays_for_no_column(rows, report, tmp_path):
    X, rng = rows[0], np.random.default_rng(0)
    offset = 50 * rng.standard_normal(150)
    y = offset + X.a + 0.4 * X.b + rng.standard_normal(150)
    found = report(lambda rows: rows.a + 0.4 * rows.b, X, y, offset=offset, rows=[3])
    assert found.columns["column"][found.columns["droppable"]].tolist() == ["c"]
    assert any(said.startswith("Without its offset, row 3 is predicted") for said in found.findings)
    page = str(content(found, tmp_path))
    assert "The offset alone" in page and "Guessing the mean" not in page
    assert "With its offset" in page and f"{abs(offset[3] + X.a[3] + 0.4 * X.b[3]):.4g}" in page


def test_folds_that_agree_on_noise_are_no_finding(rows, report):
    noise = np.random.default_rng(2).standard_normal(150)
    found = report(DecisionTreeRegressor(max_depth=4, random_state=0), rows[0], noise, cv=2)
    assert "in every fold" not in " ".join(found.findings)


def test_a_refit_proves_what_can_be_dropped(normal_table, tmp_path):
    X = normal_table(["a", "b", "noise", "error"], 400)
    y = X.a * X.b + X.a + 0.3 * X.pop("error")
    X["twice_a"] = 2 * X.a

    def model(columns):
        return make_pipeline(make_column_transformer((PolynomialFeatures(), columns)), Ridge())

    folds = KFold(3)
    found = relate.report(model(list(X)), X, y, cv=folds, methods=["shap"])
    dropped = set(found.columns["column"][found.columns["droppable"]])
    assert dropped in ({"noise", "a"}, {"noise", "twice_a"})
    without = cross_val_predict(model([name for name in X if name not in dropped]), X, y, cv=folds)
    sections = {section["id"]: section for section in content(found, tmp_path)["sections"]}
    rmse = metrics.root_mean_squared_error(y, without)
    assert sections["droppable"]["scores"]["rmse"] == pytest.approx(rmse, rel=0.01)
    assert sections["folds"]["pairs"][0]["holds"]


def test_a_model_that_only_orders_rows_is_refitted_too(rows, report):
    class Risk(BaseEstimator):
        def fit(self, X, y):
            self.line_ = Ridge().fit(X, -np.log(y["days"]))
            return self

        def predict(self, X):
            return self.line_.predict(X)

    X, cost = rows
    y = np.rec.fromarrays([np.ones(150, bool), np.exp(-cost)], names=["died", "days"])
    folds = KFold(2)
    risks = cross_val_predict(Risk(), X[["a", "b"]], y, cv=folds)
    concordance = (1 + kendalltau(risks, cost).statistic) / 2
    said = " ".join(report(Risk(), X, y, cv=folds).findings)
    assert (
        f"c can be dropped. Refitted without it, the model’s concordance index is {concordance:.3f}" in said
    )

    scores = cross_val_predict(LinearSVC(), X[["a", "b"]], cost > 0, cv=folds, method="decision_function")
    said = " ".join(report(LinearSVC(), X, cost > 0, cv=folds).findings)
    assert f"the model’s AUC is {metrics.roc_auc_score(cost > 0, scores):.3f}" in said


@pytest.mark.parametrize(
    ("steps", "unused"),
    [
        # Three that are each unclear do not end the search before the noise is reached.
        ({"a": (0, 1), "b": (0, 1), "c": (0, 1), "noise": (-9, 1)}, ["a", "b", "c", "noise"]),
        # The gain from dropping noise does not pay for a column whose large cost is unclear.
        ({"noise": (-20, 1), "needed": (5, 4)}, ["noise"]),
        ({"unclear": (0, 1)}, []),
    ],
)
def test_only_a_set_that_is_shown_to_cost_little_is_unused(steps, unused):
    """Each step is a column's cost and its standard error, in units of what is allowed."""

    def without(columns):
        return sum(steps[name][0] + steps[name][1] * np.array([-1.0, 1]) for name in columns)

    trials = SimpleNamespace(without=without, with_all=np.zeros(2), allowance=1, units=None, outcomes=True)
    assert _unused(trials, list(steps)) == unused


def test_guessing_ranks_no_worse_than_chance(rows, report):
    X, y = rows[0], rows[1] > 1
    found = report(LogisticRegression().fit(X, y), X, y, methods=[])
    assert found.scores.loc["constant", "auc"] == 0.5


def test_a_segment_is_biased_or_merely_harder(normal_table, report, tmp_path):
    X = normal_table(["a", "b", "c", "error"], 2000)
    error = X.pop("error")
    y = X.a + np.where(X.b > 1, 4, 0) + np.where(X.c < -1, 3, 1) * np.where(X.b > 1, 0.3, error)
    found = report(lambda rows: rows.a, X, y, held_out=True, methods=[])
    assert found.segments["segment"].str[:3].tolist()[:2] == ["b >", "c ≤"]
    assert found.segments["biased"][0]
    assert any("worse where b >" in said and "run too low" in said for said in found.findings)

    found = report(lambda rows: rows.a, X, X.a + np.where(X.c < -1, 3, 1) * error, held_out=True, methods=[])
    assert found.segments["biased"].tolist() == [False] and "merely harder" in " ".join(found.findings)
    assert "segments" in [section["id"] for section in content(found, tmp_path)["sections"]]


def test_a_target_that_is_a_sum_is_a_leak_and_its_rounding_errors_are_no_finding(rows, report):
    X, y = rows[0], (rows[0].a + rows[0].c).rename("total")
    found = report(LinearRegression().fit(X, y), X, y)
    assert found.columns["droppable"].isna().all()
    assert found.findings[0].startswith("There is a leak: total is the sum of a and c, up to a constant.")
    assert "calibrated" not in " ".join(found.findings) and found.segments.empty


@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_a_model_with_an_offset_is_scored_with_it_and_explained_as_a_rate(rows, report, library, tmp_path):
    X, rng = rows[0], np.random.default_rng(0)
    offset = rng.normal(2, 1, 150)
    y = rng.poisson(np.exp(offset + X.a / 2))
    if library == "xgboost":
        model = pytest.importorskip(library).XGBRegressor(
            objective="count:poisson", n_estimators=10, n_jobs=1
        )
        rates = model.fit(X, y, base_margin=offset).predict(X, base_margin=np.zeros(150))
    else:
        model = pytest.importorskip(library).LGBMRegressor(
            objective="poisson", n_estimators=20, verbose=-1, n_jobs=1
        )
        rates = model.fit(X, y, init_score=offset).predict(X)
    found = report(model, X, y, offset=offset, scale="margin")
    assert found.row(3).sum() == pytest.approx(np.log(rates[3]), abs=1e-4)
    assert found.scores.loc["model", "r2"] == pytest.approx(
        metrics.r2_score(y, rates * np.exp(offset)), abs=1e-5
    )
    by_exposure = np.exp(offset) * y.sum() / np.exp(offset).sum()
    assert found.scores.loc["constant", "r2"] == pytest.approx(metrics.r2_score(y, by_exposure), abs=0.1)
    said = " ".join(found.findings)
    assert "the offset alone" in said and "A Poisson regression is off" in said and "linear model" not in said
    assert "additive model is a product of one curve" in str(content(found, tmp_path))
    assert report(model, X, y, offset=offset, cv=2, methods=[]).scores.loc["model", "r2"] > 0.7


def test_a_ranker_is_judged_by_ndcg_or_not_at_all(rows, report, tmp_path):
    X, y = rows[0], np.digitize(rows[1], [-1, 1])
    ranker = (
        pytest.importorskip("lightgbm")
        .LGBMRanker(n_estimators=5, verbose=-1, n_jobs=1)
        .fit(X, y, group=[15] * 10)
    )
    found = report(ranker, X, y, groups=np.arange(150) // 15)
    expected = metrics.ndcg_score(y.reshape(10, 15), ranker.predict(X).reshape(10, 15))
    assert found.scores.loc["model", "ndcg"] == pytest.approx(expected)
    assert "ranking score" in content(found, tmp_path)["output"]
    assert report(ranker, X, y, methods=[]).scores.empty


def test_a_survival_target_is_judged_by_concordance(rows, report, tmp_path):
    X = rows[0]
    y = np.rec.fromarrays([X.c < 0.5, np.exp(-X.a)], names=["died", "days"])
    found = report(lambda rows: rows.a, X, y, held_out=True)
    assert found.scores["concordance"].to_dict() == pytest.approx({"model": 1, "constant": 0.5})
    assert "(censored)" in str(content(found, tmp_path)["sections"])
    leaky = report(lambda rows: -rows.b, X.assign(b=y["days"]), y, methods=[])
    assert leaky.findings[0].startswith("There is a leak: the target is a copy of b")
    with pytest.raises(relate.RelateError, match="first the event"):
        report(lambda rows: rows.a, X, y[["days", "died"]])


def test_a_timestamp_that_acts_through_its_hour_is_said_to(rows, report):
    X = rows[0].assign(c=pd.Timestamp("2023-01-01") + pd.to_timedelta(np.arange(150) * 61 % 149 * 55, "h"))
    found = report(lambda rows: rows.a + 5 * (rows.c.dt.hour >= 12), X, None)
    assert "hour of the day" in found.findings[0] and "depending on" not in found.findings[0]
