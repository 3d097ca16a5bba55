import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import logit
from sklearn import cluster, ensemble, linear_model
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.covariance import EllipticEnvelope
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer, TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.neighbors import LocalOutlierFactor
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import MaxAbsScaler, StandardScaler
from sklearn.svm import OneClassSVM

import relate
from relate import Predictor, RelateError
from relate.reporting.analysis.arguments import Inputs
from relate.reporting.analysis.picked_rows import _predictions
from relate.reporting.analysis.standing import measure_standing

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(120, 3)), columns=list("abc"))
TWO = (X.a + X.b + rng.normal(size=120) / 2 > 0).astype(int)
LABELS = np.c_[X.a > 0, X.c > 0].astype(int)
COUNTS = pd.Series(rng.poisson(np.exp(1 + 0.6 * X.a + 0.6 * X.b)) + 1)
LOGISTIC = linear_model.LogisticRegression()


def forest():
    return ensemble.RandomForestClassifier(5, random_state=0)


def largest_pair(model):
    return relate.explain(model, X[:6], background=X[-4:]).pairs()["score"].max()


def own_scores(predictor, y):
    unused = dict.fromkeys(["rows", "concept_labels"])
    inputs = Inputs.read(
        predictor, X, y, train=(X, y), random_state=0, held_out=False, progress=False, **unused
    )
    return measure_standing(predictor, inputs).scores.get("model")


@pytest.mark.parametrize(
    "model",
    [
        OneVsRestClassifier(LOGISTIC),
        OneVsRestClassifier(forest()),
        linear_model.RidgeClassifier(),
        MLPClassifier((4,), max_iter=5, random_state=0),
    ],
)
def test_each_of_several_labels_is_explained_alone(model):
    predictor = Predictor(model.fit(X, LABELS), X, output=1)
    if hasattr(model, "predict_proba"):
        expected = logit(model.predict_proba(X)[:, 1])
    else:
        expected = model.decision_function(X)[:, 1]
    finite = np.isfinite(expected)
    np.testing.assert_allclose(predictor.explained(X)[finite], expected[finite], atol=1e-6)
    assert predictor.output.endswith("of label 1") and (predictor.predict(X) == model.predict(X)).all()


@pytest.mark.parametrize(
    "model",
    [
        linear_model.PoissonRegressor(),
        linear_model.TweedieRegressor(power=1.5),
        make_pipeline(StandardScaler(), linear_model.GammaRegressor()),
        ensemble.HistGradientBoostingRegressor(loss="poisson", max_depth=1, max_iter=10),
        TransformedTargetRegressor(linear_model.Ridge(), func=np.log, inverse_func=np.exp),
    ],
)
def test_a_log_link_is_named_and_can_be_left_off(model):
    plain = Predictor(model.fit(X, COUNTS), X)
    margin = plain.replace(scale="margin")
    np.testing.assert_allclose(margin.explained(X), np.log(model.predict(X)))
    assert "log link" in plain.notes[0] and largest_pair(margin) < 1e-6 < largest_pair(plain)
    assert own_scores(margin, COUNTS)["r2"] == pytest.approx(
        1 - ((model.predict(X) - COUNTS) ** 2).mean() / COUNTS.var(ddof=0)
    )


def test_the_margin_of_a_model_with_no_link():
    predictor = Predictor(linear_model.TweedieRegressor().fit(X, COUNTS), X)
    assert not predictor.notes and "no link" in predictor.replace(scale="margin").notes[0]
    assert Predictor(LOGISTIC.fit(X, TWO), X, scale="margin").output == "log-odds of class 1"


@pytest.mark.parametrize(
    "model",
    [
        ensemble.IsolationForest(n_estimators=5, random_state=0),
        make_pipeline(StandardScaler(), OneClassSVM()),
        EllipticEnvelope(support_fraction=1),
    ],
)
def test_an_anomaly_detector_is_explained_on_its_score_and_is_not_scored(model):
    predictor = Predictor(model.fit(X), X)
    np.testing.assert_allclose(predictor.explained(X), model.decision_function(X))
    assert "outlier" in predictor.output and own_scores(predictor, TWO) is None


def test_clusters_are_no_quantities():
    model = make_pipeline(StandardScaler(), cluster.KMeans(3, random_state=0)).fit(X)
    predictor = Predictor(model, X)
    assert (predictor.chosen(X) == model.predict(X)).all() and largest_pair(predictor) < 1e-9
    assert "cluster" in predictor.output and own_scores(predictor, TWO) is None
    with pytest.raises(RelateError, match="only cluster numbers"):
        Predictor(cluster.Birch().fit(X), X)
    with pytest.raises(RelateError, match="novelty=True"):
        Predictor(LocalOutlierFactor().fit(X), X)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda inner: ensemble.VotingClassifier([("only", inner)], voting="soft"),
        lambda inner: ensemble.VotingClassifier(
            [("only", make_pipeline(MaxAbsScaler(), inner))], voting="soft"
        ),
        lambda inner: FrozenEstimator(inner.fit(X, TWO)),
        lambda inner: FrozenEstimator(make_pipeline(MaxAbsScaler(), inner).fit(X, TWO)),
        lambda inner: GridSearchCV(inner, {"max_depth": [None]}, cv=2),
        FixedThresholdClassifier,
    ],
)
def test_a_wrapper_does_not_change_a_forests_log_odds(wrap):
    expected = Predictor(forest().fit(X, TWO), X).explained(X)
    np.testing.assert_allclose(Predictor(wrap(forest()).fit(X, TWO), X).explained(X), expected)


def test_isotonic_calibration_has_a_forests_floor():
    model = CalibratedClassifierCV(forest(), method="isotonic", cv=2).fit(X, X.a > 0)
    assert np.abs(Predictor(model, X).explained(X)).max() == pytest.approx(np.log(1000))


@pytest.mark.parametrize(
    "model",
    [
        FixedThresholdClassifier(LOGISTIC, threshold=0.05),
        make_pipeline(
            StandardScaler(), TunedThresholdClassifierCV(LOGISTIC, scoring="recall", cv=2, thresholds=4)
        ),
    ],
)
def test_a_classifier_is_scored_at_its_own_threshold(model):
    predictor, labels = Predictor(model.fit(X, TWO), X), model.predict(X)
    row = int(np.flatnonzero(labels != model.predict_proba(X).argmax(1))[0])
    assert own_scores(predictor, TWO)["accuracy"] == (labels == TWO).mean()
    shown = _predictions(predictor, X.iloc[[row]])
    assert shown["predicted"][0] == 1 and shown["chance"][0] < 0.5
    assert "threshold" in predictor.notes[0]


def test_a_sparse_pipeline_and_its_report():
    matrix = sparse.csr_array(X.clip(lower=0))
    model = make_pipeline(MaxAbsScaler(), linear_model.LogisticRegression()).fit(matrix, TWO)
    predictor = Predictor(model, matrix)
    assert sparse.issparse(predictor.transform(matrix))
    np.testing.assert_allclose(predictor.explained(matrix), model.decision_function(matrix))
    with pytest.raises(RelateError, match="pass fewer rows"):
        Predictor(model, sparse.csr_array((10**5, 10**5)))


@pytest.mark.parametrize("threshold", [0, 1, np.int64(0), 0.0])
def test_a_threshold_may_be_a_whole_number(threshold):
    model = FixedThresholdClassifier(LOGISTIC, threshold=threshold, response_method="decision_function")
    predictor = Predictor(model.fit(X, TWO), X)
    assert (predictor.predict(X) == model.predict(X)).all()
    assert f"threshold of {int(threshold)}," in predictor.notes[0]


@pytest.mark.parametrize(
    "model", [OneVsRestClassifier(LOGISTIC), linear_model.SGDClassifier("log_loss", alpha=0.1)]
)
def test_linear_classes_against_the_rest_do_not_interact(model):
    predictor = Predictor(model.fit(X, LABELS.sum(1)), X)
    np.testing.assert_allclose(predictor.outputs(X), model.decision_function(X))
    np.testing.assert_allclose(predictor.predict_proba(X), model.predict_proba(X))
    assert largest_pair(predictor) < 1e-9


TEXTS = pd.Series(np.where(TWO, "very tasty", "very stale"), name="review")


@pytest.mark.parametrize(
    "first",
    [TfidfVectorizer(), make_pipeline(HashingVectorizer(n_features=8)), make_union(CountVectorizer())],
)
def test_a_pipeline_of_texts_is_refused_in_every_form(first):
    model = make_pipeline(first, clone(LOGISTIC)).fit(TEXTS, TWO)
    for texts in (TEXTS, list(TEXTS), TEXTS.to_frame(), TEXTS.to_numpy()[:, None]):
        with pytest.raises(RelateError, match="Vectorizer, which takes texts"):
            relate.explain(model, texts)


def test_both_ways_out_of_that_refusal_work():
    model = make_pipeline(TfidfVectorizer(), clone(LOGISTIC)).fit(TEXTS, TWO)
    by_word = relate.explain(model[-1], model[0].transform(TEXTS), max_rows=10).importance()
    assert by_word.column.iloc[-1] == f"x{model[0].vocabulary_['very']}"
    table = X[["c"]].assign(review=TEXTS)
    columns = make_column_transformer((TfidfVectorizer(), "review"), remainder="passthrough")
    model = make_pipeline(columns, clone(LOGISTIC)).fit(table, TWO)
    assert relate.explain(model, table, max_rows=10).importance().column[0] == "review"


TARGETS = np.c_[100 + 10 * X.a, 5 + X.c]


@pytest.mark.parametrize(
    ("model", "targets", "metric"),
    [
        (linear_model.LinearRegression(), TARGETS, "r2"),
        (make_pipeline(StandardScaler(), MultiOutputRegressor(linear_model.Ridge())), TARGETS, "r2"),
        (MultiOutputClassifier(LOGISTIC), LABELS, "auc"),
    ],
)
def test_of_several_targets_a_report_asks_for_one_and_scores_that(model, targets, metric):
    model.fit(X, targets)
    with pytest.raises(RelateError, match=r"several targets.*output="):
        relate.report(model, X, targets[:, 1])
    assert any("2 targets" in note for note in relate.explain(model, X, max_rows=3).notes)
    chosen = Predictor(model, X, output=1)
    assert own_scores(chosen, targets[:, 1])[metric] > 0.99 and not chosen.notes


def test_a_report_on_the_chosen_target():
    model = linear_model.LinearRegression().fit(X, TARGETS)
    graph = relate.learn_graph(X, "full")
    report = relate.report(model, X, TARGETS[:, 1], output=1, methods=["shap"], graph=graph)
    assert "c drives" in " ".join(report.findings)
