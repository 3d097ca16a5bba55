"""The exact engine behind scikit-learn's wrappers, against the definition evaluated on the whole model."""

import numpy as np
import pytest
from scipy import sparse
from sklearn import ensemble, preprocessing
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.feature_selection import RFE, RFECV
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor, RegressorChain
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import relate
from tests.plugins.explainers.test_trees import (
    LIGHT_CLASSIFIER,
    LIGHT_REGRESSOR,
    ONE_HOT,
    XG,
    assert_exact,
    catboost,
    encoded,
    table,
    target,
    xgboost,
)

TARGETS = {
    "number": lambda y: y,
    "positive": lambda y: y.abs() + 1,
    "numbers": lambda y: target(y, -2),
    "two": lambda y: target(y, 2),
    "three": lambda y: target(y, 3),
    "rare": lambda y: target(y, 3).where(y.index != 0, -1),
    "labels": lambda y: np.column_stack([y > 0, y.abs() > 1]).astype(int),
}
TREE = DecisionTreeRegressor(max_depth=5, random_state=0)
FOREST = ensemble.RandomForestClassifier(2, max_depth=5, random_state=0)
BAGS = {"n_estimators": 3, "max_features": 3, "random_state": 0}
LOGARITHM = {"func": np.log, "inverse_func": np.exp}
VOTERS = [
    ("light", LIGHT_REGRESSOR()),
    ("dropped", "drop"),
    ("xg", xgboost.XGBRegressor(**XG)),
    ("cat", catboost.CatBoostRegressor(**{**ONE_HOT, "cat_features": ("d",)})),
    ("piped", encoded(TREE)),
]
# The model, its table, its target and the scale.
CASES = {
    "logarithm": (TransformedTargetRegressor(LIGHT_REGRESSOR(), **LOGARITHM), "gaps", "positive", "margin"),
    "logarithm, pipeline": (
        TransformedTargetRegressor(encoded(TREE), **LOGARITHM),
        "text",
        "positive",
        "margin",
    ),
    "scaled targets": (
        TransformedTargetRegressor(TREE, transformer=preprocessing.MinMaxScaler()),
        "holes",
        "numbers",
        None,
    ),
    "targets": (MultiOutputRegressor(xgboost.XGBRegressor(**XG)), "text", "numbers", None),
    "targets, searched": (
        MultiOutputRegressor(GridSearchCV(TREE, {"max_depth": [3]}, cv=2)),
        "full",
        "numbers",
        None,
    ),
    "labels": (MultiOutputClassifier(LIGHT_CLASSIFIER(sigmoid=2)), "gaps", "labels", None),
    "labels, forests": (MultiOutputClassifier(FOREST), "full", "labels", "probability"),
    "labels, one forest": (FOREST, "full", "labels", "probability"),
    "against the rest": (OneVsRestClassifier(xgboost.XGBClassifier(**XG)), "text", "three", None),
    "against the rest, two": (OneVsRestClassifier(LIGHT_CLASSIFIER()), "gaps", "two", None),
    "against the rest, labels": (OneVsRestClassifier(FOREST), "full", "labels", "probability"),
    "bagging": (ensemble.BaggingRegressor(**BAGS, bootstrap_features=True), "holes", "number", None),
    "bagging, boosters": (ensemble.BaggingRegressor(LIGHT_REGRESSOR(), **BAGS), "holes", "number", None),
    "bagging, a class that some never met": (
        # A pipeline takes no weights, so each member is fitted on its own rows alone.
        ensemble.BaggingClassifier(make_pipeline(DecisionTreeClassifier()), **BAGS, max_samples=60),
        "full",
        "rare",
        "probability",
    ),
    "voting": (ensemble.VotingRegressor(VOTERS, weights=[1, 9, 2, 3, 4]), "text", "number", None),
    "voting, classes": (
        ensemble.VotingClassifier(
            [("forest", FOREST), ("bags", ensemble.BaggingClassifier(**BAGS))], voting="soft"
        ),
        "full",
        "three",
        "probability",
    ),
    "elimination": (RFE(xgboost.XGBClassifier(**XG), n_features_to_select=3), "full", "two", None),
    "elimination, inside": (
        MultiOutputRegressor(RFECV(TREE, min_features_to_select=3, cv=2)),
        "full",
        "numbers",
        None,
    ),
    "isolation": (ensemble.IsolationForest(n_estimators=4, random_state=0), "holes", "number", "margin"),
    "isolation, some columns": (ensemble.IsolationForest(**BAGS, max_samples=20), "full", "number", "margin"),
}


@pytest.mark.parametrize("case", CASES)
def test_values_equal_the_definition(case):
    model, kind, made, scale = CASES[case]
    X, y = table(kind)
    scores = assert_exact(model.fit(X, TARGETS[made](y)), X[:2], X[4:14], scale=scale)
    assert scores.pairs()["score"][0] > 1e-4


def test_bagged_boosters_take_a_sparse_matrix():
    X, y = table("full")
    X = sparse.csr_matrix(X.where(X.abs() > 0.5, 0).to_numpy())
    model = ensemble.BaggingRegressor(xgboost.XGBRegressor(**XG), **BAGS).fit(X, y)
    exact, general = (relate.explain(model, X[:2], background=X[2:9], engine=e) for e in ("auto", "general"))
    assert exact.details["engine"] == "exact trees"
    np.testing.assert_allclose(exact.local, general.local, atol=1e-5)


def test_an_isolation_forests_margin_is_the_depth_of_a_row_that_is_alone_in_its_leaf():
    X = table("full")[0][:4]
    model = ensemble.IsolationForest(n_estimators=1, random_state=0).fit(X)
    [tree] = model.estimators_
    cells = X.to_numpy(np.float32)
    depths = tree.decision_path(cells).toarray().sum(1) - 1
    alone = tree.tree_.n_node_samples[tree.apply(cells)] == 1
    predictor = relate.Predictor(model, X, scale="margin")
    assert alone.any() and "path length" in predictor.output
    np.testing.assert_allclose(predictor.explained(X)[alone], depths[alone])


UNSERVED = [
    ("scale='margin'", TransformedTargetRegressor(TREE, **LOGARITHM), "positive"),
    ("scale='margin'", ensemble.IsolationForest(n_estimators=3), "number"),
    ("scale='probability'", ensemble.BaggingClassifier(**BAGS), "two"),
    ("averages probabilities", ensemble.BaggingClassifier(LIGHT_CLASSIFIER(), **BAGS), "two"),
    ("Ridge is not made of trees", ensemble.VotingRegressor([("tree", TREE), ("line", Ridge())]), "number"),
    ("AdaBoostRegressor is not known", ensemble.AdaBoostRegressor(n_estimators=3), "number"),
    ("StackingRegressor is not known", ensemble.StackingRegressor([("tree", TREE)], cv=2), "number"),
    ("CalibratedClassifierCV is not known", CalibratedClassifierCV(FOREST, cv=2), "two"),
    ("RegressorChain is not known", RegressorChain(TREE), "numbers"),
    ("Normalizer", MultiOutputRegressor(make_pipeline(preprocessing.Normalizer(), TREE)), "numbers"),
]


@pytest.mark.parametrize(("reason", "model", "made"), UNSERVED)
def test_a_note_says_why_a_wrappers_trees_cannot_serve(reason, model, made):
    X, y = table("full")
    scores = relate.explain(model.fit(X, TARGETS[made](y)), X[:2], background=X[3:7])
    assert scores.details["engine"] != "exact trees"
    assert any("cannot serve" in note and reason in note for note in scores.notes), scores.notes


@pytest.mark.parametrize("inner", [Ridge(), xgboost.XGBRegressor(booster="gblinear", n_estimators=2)])
def test_a_wrapper_with_no_trees_gets_no_note_about_them(inner):
    X, y = table("full")
    model = ensemble.BaggingRegressor(inner, **BAGS).fit(X, y)
    assert not any("trees" in note for note in relate.explain(model, X[:2], background=X[3:7]).notes)
