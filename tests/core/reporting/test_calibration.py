import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.calibration import calibration_curve
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

import relate
from relate.inference.calibration import Verdict, check_reliability
from relate.stats.families import Binomial, Gaussian, Response


def outcomes(seed, rows=3000):
    rng = np.random.default_rng(seed)
    logits = rng.normal(-1, 1.5, rows)
    return logits, Response.of(Binomial(), rng.random(rows) < expit(logits))


@pytest.mark.parametrize(
    ("distort", "verdict"),
    [
        (lambda z: z, Verdict.CALIBRATED),
        (lambda z: z + 0.6, Verdict.HIGH),
        (lambda z: z - 0.6, Verdict.LOW),
        (lambda z: 1.7 * (z + 0.6) - 0.6, Verdict.TOO_SURE),
        (lambda z: 3 * z, Verdict.TOO_SURE),
        (lambda z: 0.5 * (z + 0.6) - 0.6, Verdict.TOO_CAUTIOUS),
        (lambda z: z + 0.6 * np.cos(1.5 * (z + 0.6)) - 0.1, Verdict.BENT),
    ],
)
def test_each_planted_fault_gets_its_name(distort, verdict):
    logits, response = outcomes(0)
    assert check_reliability(response, expit(distort(logits)), None).verdict is verdict


@pytest.mark.parametrize("rows", [60, 400])
def test_true_chances_and_true_means_are_seldom_given_a_fault(rows):
    alarms = 0
    for seed in range(50):
        logits, response = outcomes(seed, rows)
        counts = Response.of(Gaussian(), np.random.default_rng(seed).poisson(np.exp(logits)))
        alarms += check_reliability(response, expit(logits), None).verdict.is_fault
        alarms += check_reliability(counts, np.exp(logits), None).verdict.is_fault
    assert alarms <= 9


def claims(seed, rows, tail):
    """Amounts that are 0 in 95% of the rows, and their true means."""
    rng = np.random.default_rng(seed)
    rates = 0.05 * rng.lognormal(-0.5, 1, rows)
    return Response.of(Gaussian(), rng.poisson(rates) * rng.lognormal(-(tail**2) / 2, tail, rows)), rates


def test_the_true_means_of_a_rare_amount_are_seldom_given_a_fault():
    assert sum(check_reliability(*claims(seed, 100, 1.5), None).verdict.is_fault for seed in range(50)) <= 4


@pytest.mark.parametrize(("factor", "verdict"), [(2, Verdict.HIGH), (0.5, Verdict.LOW)])
def test_twice_or_half_a_rare_amount_is_never_called_calibrated(factor, verdict):
    for seed in range(10):
        response, means = claims(seed, 500, 1)
        assert check_reliability(response, factor * means, None).verdict is not Verdict.CALIBRATED
    response, means = claims(0, 20_000, 1)
    assert check_reliability(response, factor * means, None).verdict is verdict
    assert check_reliability(response, means, None).verdict is Verdict.CALIBRATED


def test_the_curves_errors_cover_the_true_means_of_a_rare_amount():
    curves = pd.concat(check_reliability(*claims(seed, 500, 1), None).curve for seed in range(20))
    assert (curves["actual"] == 0).any()
    assert ((curves["actual"] - curves["predicted"]).abs() < 2 * curves["stderr"]).mean() > 0.9


def test_a_few_rows_do_not_show_calibration():
    logits, response = outcomes(0, 40)
    assert check_reliability(response, expit(logits), None).verdict is Verdict.UNCLEAR


def test_the_curve_is_scikit_learns():
    logits, response = outcomes(1)
    curve = check_reliability(response, expit(logits), None).curve
    actual, predicted = calibration_curve(
        response.values[:, 0], expit(logits), n_bins=10, strategy="quantile"
    )
    np.testing.assert_allclose(curve[["actual", "predicted"]].T, [actual, predicted])


@pytest.fixture(scope="module")
def rare_class():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.standard_normal((3000, 2)), columns=["a", "b"])
    return X, (X.a + X.b + rng.logistic(size=3000) > 2).rename("left")


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_only_calibrated_outputs_are_called_chances(rare_class, class_weight):
    X, y = rare_class
    model = LogisticRegression(class_weight=class_weight).fit(X[:1500], y[:1500])
    report = relate.report(model, X[1500:], y[1500:], held_out=True, methods=["shap"])
    text = " ".join(report.findings)
    assert ("chance" in text) == (class_weight is None)
    assert ("not calibrated: they run too high" in text) == (class_weight is not None)
    assert "flatters" not in text


def test_training_rows_are_not_held_against_a_forest_nor_passed_off_as_a_fair_score(rare_class):
    X, y = (part[:600] for part in rare_class)
    model = RandomForestClassifier(10, random_state=0).fit(X, y)
    text = " ".join(relate.report(model, X, y, methods=[]).findings)
    assert "not calibrated" not in text and "chance" not in text
    assert "cross-validated, so the comparison flatters" in text
