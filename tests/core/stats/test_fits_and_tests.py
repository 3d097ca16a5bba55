"""The statistical core against statsmodels, scikit-learn, and matrices written out in full."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import optimize, stats
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression

from relate.stats import designs
from relate.stats.additive import AdditiveModel
from relate.stats.bases import STEPS, Basis, Variable
from relate.stats.designs import AdditiveDesign, MatrixDesign, ProductDesign, Term
from relate.stats.families import Gaussian, QuasiPoisson, Response
from relate.stats.penalised import PenalisedFit, inverse_root
from relate.stats.score_tests import ScoreTester, squared_norm_tail
from relate.stats.standard_errors import Sandwich, mean_in_errors
from relate.testing import simulate

PEERS = {"gaussian": sm.families.Gaussian(), "binomial": sm.families.Binomial(), "log": sm.families.Poisson()}


def problem(family, weights=None, offset=None):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((600, 4))
    linear = X @ [0.8, -0.5, 0.2, 0.12] + 0.3
    if family == "binomial":
        y = (rng.random(600) < expit(linear)).astype(int)
        return X, y, Response.of_classes(y, 2, weights, offset)
    if family == "log":
        y = rng.poisson(np.exp(linear))
        return X, y, Response.of(QuasiPoisson(), y, weights, offset)
    y = linear + rng.standard_normal(600)
    return X, y, Response.of(Gaussian(), y, weights, offset)


def fitted(response, X, penalty):
    fit = PenalisedFit(response)
    block = fit.add(MatrixDesign(X), penalty)
    fit.solve(tune=(), tolerance=1e-7)
    return fit, block


@pytest.mark.parametrize("family", PEERS)
def test_a_weighted_fit_with_an_offset_is_statsmodels(family):
    weights, offset = np.random.default_rng(1).uniform(0.2, 2, (2, 600))
    X, y, response = problem(family, 1000 * weights, offset)
    peer = sm.GLM(y, sm.add_constant(X), PEERS[family], offset=offset, var_weights=weights).fit()
    np.testing.assert_allclose(fitted(response, X, 1e-6)[0].mean[:, 0], peer.mu, rtol=1e-3, atol=1e-3)


def test_a_penalised_fit_of_four_classes_is_scikit_learns():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((400, 5))
    y = rng.multinomial(1, softmax(X @ rng.standard_normal((5, 4)), axis=1)).argmax(1)
    peer = LogisticRegression(C=1 / 7, tol=1e-8).fit(X, y)
    np.testing.assert_allclose(
        fitted(Response.of_classes(y, 4), X, 7)[0].mean, peer.predict_proba(X), atol=1e-3
    )


def test_the_penalty_maximises_the_marginal_likelihood():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((200, 40))
    X -= X.mean(0)
    y = X @ (0.2 * rng.standard_normal(40)) + rng.standard_normal(200)
    fit = PenalisedFit(Response.of(Gaussian(), y))
    block = fit.add(MatrixDesign(X))
    fit.solve(tolerance=1e-7)

    def loss(logs):
        covariance = np.exp(logs[0]) * (np.eye(200) + X @ X.T / np.exp(logs[1]))
        return -stats.multivariate_normal(cov=covariance).logpdf(y - y.mean())

    assert block.penalties[0] == pytest.approx(np.exp(optimize.minimize(loss, [0, 3]).x[1]), rel=0.03)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_the_score_test_is_the_larger_of_statsmodels_and_the_sandwichs(family):
    X, y, response = problem(family)
    fit, null = fitted(response, X[:, :3], 1e-6)[0], sm.add_constant(X[:, :3])
    cleared = sm.WLS(X[:, 3], null, fit.curvatures).fit().resid
    found = ScoreTester(fit, None).test([(slice(0, 600), cleared[:, None].astype(np.float32))])
    modelled = sm.GLM(y, null, PEERS[family]).fit().score_test(exog_extra=X[:, 3:])[1]
    shares = fit.residuals[:, 0] * cleared
    robust = stats.chi2.sf(shares.sum() ** 2 / (shares @ shares) * 596 / 600, 1)
    assert found.p_value == pytest.approx(max(np.ravel(modelled)[0], robust), rel=0.01)


def test_the_error_over_units_is_the_jackknife_and_statsmodels():
    rng = np.random.default_rng(0)
    units = rng.integers(12, size=300)
    z, y = rng.standard_normal((2, 300)) + rng.standard_normal((2, 12))[:, units]
    sandwich = Sandwich(units)
    for rows in (slice(0, 100), slice(100, 300)):
        sandwich.add(rows, (z * y)[rows, None], z[rows, None], z[rows, None])
    slopes = np.array([sm.OLS(y[units != unit], z[units != unit]).fit().params[0] for unit in range(12)])
    jackknife = np.square(slopes - z @ y / (z @ z)).sum()
    assert sandwich.covariance().matrix[0, 0] / (z @ z) ** 2 == pytest.approx(jackknife, rel=1e-4)
    peer = sm.OLS(y, np.ones(300)).fit(cov_type="cluster", cov_kwds={"groups": units})
    assert mean_in_errors(y, units) == pytest.approx(peer.tvalues[0])


@pytest.mark.parametrize("variances", [[1], [1, 1, 1], [5, 1, 1, 0.3, 0.1]])
def test_the_tail_is_that_of_simulated_scores(variances):
    norms = np.random.default_rng(0).standard_normal((400_000, len(variances))) ** 2 @ variances
    assert squared_norm_tail(np.quantile(norms, 0.997), np.diag(variances)) == pytest.approx(0.003, rel=0.15)


@pytest.mark.parametrize("count", [50, designs.CHUNK_ROWS + 50])
def test_a_design_is_its_matrix(count):
    rng = np.random.default_rng(0)
    a, b = rng.integers(5, size=count), rng.integers(7, size=count)
    first, second = rng.standard_normal((5, 2)), rng.standard_normal((7, 3))
    terms = [Term(a, first, np.zeros(2, int)), Term(b, second, np.zeros(3, int))]
    products = ProductDesign(7 * a + b, first, second, np.array([[0, 0], [1, 2]]), np.zeros(2, int))
    for design, matrix in [
        (AdditiveDesign(terms), np.hstack([first[a], second[b]])),
        (products, first[a] * second[b][:, [0, 2]]),
    ]:
        coefficients, values = rng.standard_normal((matrix.shape[1], 2)), rng.random((count, 2))
        close = {"rtol": 1e-3, "atol": 1e-3}
        np.testing.assert_allclose(design.times(coefficients), matrix @ coefficients, **close)
        np.testing.assert_allclose(design.transposed_times(values), matrix.T @ values, **close)
        np.testing.assert_allclose(design.gram(values[:, 0]), matrix.T * values[:, 0] @ matrix, **close)


def test_cross_tables_give_the_gram_matrix_of_the_rows():
    rng = np.random.default_rng(0)
    # The codes of the last two terms together need more than two bytes, and their last codes have no row.
    terms = [
        Term(
            rng.integers(used, size=500).astype(np.uint16), rng.standard_normal((codes, 3)), np.zeros(3, int)
        )
        for used, codes in [(1, 1), (4, 4), (290, 300), (390, 400)]
    ]
    matrix, weights = np.hstack([term.table[term.codes] for term in terms]), rng.random(500)
    gram = AdditiveDesign(terms)._gram_by_cross_tables(weights)
    np.testing.assert_allclose(gram, matrix.T * weights @ matrix, atol=1e-3)


@pytest.mark.parametrize("seed", range(6))
def test_a_basis_is_centred_and_finite_on_awkward_numbers(seed):
    rng = np.random.default_rng(seed)
    values = np.exp(3 * rng.standard_normal(rng.choice([3, 50, 3000]))) * (rng.choice([1e-150, 1, 1e150]))
    values[rng.random(len(values)) < 0.3] = rng.choice([0, np.nan])
    basis = Basis.of(Variable(values, True), 100)
    assert np.abs(basis.table[basis.levels(values)].mean(0)).max(initial=0) < 1e-4
    assert np.isfinite(basis.table[basis.levels(np.array([-1e300, 1e300, np.nan]))]).all()


def test_an_additive_model_follows_skew_a_step_a_spike_gaps_and_many_categories():
    rng = np.random.default_rng(0)
    skewed, stepped, spiked = np.exp(1.5 * rng.standard_normal((3, 6000)))
    spiked[rng.random(6000) < 0.3] = 1
    skewed[rng.random(6000) < 0.1] = np.nan
    store = rng.integers(150, size=6000)
    truth = np.nan_to_num(np.log(skewed), nan=4) + 3 * (stepped > 1.3) + 2 * (spiked == 1)
    truth += rng.standard_normal(150)[store]
    columns = [(skewed, True), (stepped, True), (spiked, True), (store, False)]
    train, test = (
        [Variable(v[rows], ordered) for v, ordered in columns] for rows in np.split(np.arange(6000), 2)
    )
    model = AdditiveModel(train, Response.of(Gaussian(), truth[:3000] + 0.2 * rng.standard_normal(3000)))
    assert [bool((basis.components == STEPS).any()) for basis in model.bases] == [False, True, False, False]
    assert np.abs(model.predict(test)[0][:, 0] - truth[3000:]).mean() < 0.07


def test_a_rare_class_does_not_make_the_fit_run_off():
    case = simulate("additive-rare", seed=123)
    variables = [Variable(column.to_numpy(), True) for _, column in case.X.items()]
    model = AdditiveModel(variables, Response.of_classes(case.y.to_numpy(), 2))
    assert np.abs(model.fit.linear[:, 0] - case.function(case.X)).mean() < 0.7


def test_a_gram_matrix_that_rounding_made_indefinite_is_still_inverted():
    """A hundred collinear functions, whose entries are all off by a millionth in the worst direction."""
    signs = np.resize([1.0, -1.0], 100)
    gram = 1 - 1e-6 * np.outer(signs, signs)
    root = inverse_root(gram, np.zeros(100))
    np.testing.assert_allclose(root.T @ root @ np.ones(100), 0.01, rtol=1e-3)
