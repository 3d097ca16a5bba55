import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from relate import RelateClassifier, RelateError, RelateRegressor
from relate_plugins import DGAP

pytestmark = pytest.mark.filterwarnings("ignore::relate.RelateWarning")

QUICK = {"max_steps": 40, "learning_rate": 0.02, "random_state": 0}


#: As for scikit-learn's own forests and networks.
RANDOM = {"check_sample_weight_equivalence_on_dense_data": "repeating a row changes the random batches"}


@parametrize_with_checks(
    [RelateClassifier(**QUICK), RelateRegressor(**QUICK)], expected_failed_checks=lambda _: RANDOM
)
def test_conformance(estimator, check):
    check(estimator)


def linked_columns():
    X = np.random.default_rng(0).standard_normal((150, 3))
    X[:, 1] += 2 * X[:, 0]
    return X, X[:, 0] + X[:, 2]


@pytest.mark.parametrize("estimator", [RelateClassifier, RelateRegressor])
def test_in_a_pipeline_under_cross_validation(estimator):
    X, y = linked_columns()
    pipeline = make_pipeline(StandardScaler(), estimator(max_steps=120, random_state=0))
    assert cross_val_score(pipeline, X, y > 0 if estimator is RelateClassifier else y, cv=2).min() > 0.8


@pytest.mark.parametrize("estimator", [RelateClassifier, RelateRegressor])
def test_grid_points_of_a_plugins_setting_give_different_graphs(estimator):
    X, y = linked_columns()
    search = GridSearchCV(
        estimator(max_steps=150, random_state=0),
        {"structure__sparsity": [1, 1000]},
        scoring=lambda model, X, y: len(model.graph_.edges()),
        cv=2,
    ).fit(X, y > 0 if estimator is RelateClassifier else y)
    loose, strict = search.cv_results_["mean_test_score"]
    assert loose >= 1
    assert strict == 0
    assert search.best_estimator_.get_params()["structure__sparsity"] == 1


def test_nested_settings_swap_in_a_copy():
    structure = DGAP(per_class=True)
    model = RelateClassifier(structure).set_params(structure__sparsity=3, task="mlp", task__hidden=7)
    assert structure.sparsity == 1
    assert clone(model).structure == DGAP(per_class=True, sparsity=3)
    assert model.get_params()["task__hidden"] == 7
    with pytest.raises(RelateError, match=r"no setting 'sparsty'; its settings are 'sparsity'"):
        model.set_params(structure__sparsty=2)


@pytest.mark.parametrize("estimator", [RelateClassifier, RelateRegressor])
def test_weights_move_the_prediction_to_the_weighted_mean(estimator):
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((600, 2)), rng.integers(2, size=600)
    weights = np.where(y, 4.0, 1)
    model = estimator(max_steps=150, random_state=0).fit(X, y, sample_weight=weights)
    outputs = model.predict_proba(X)[:, 1] if estimator is RelateClassifier else model.predict(X)
    assert outputs.mean() == pytest.approx(np.average(y, weights=weights), abs=0.06)


def test_only_the_ratios_of_weights_count_and_zero_leaves_a_row_out():
    X, y = linked_columns()
    weights = np.arange(150) % 3
    kept = weights > 0
    with_zeros = RelateRegressor(**QUICK).fit(X, y, sample_weight=1000 * weights)
    without = RelateRegressor(**QUICK).fit(X[kept], y[kept], sample_weight=weights[kept])
    np.testing.assert_allclose(with_zeros.predict(X), without.predict(X), atol=1e-4)
