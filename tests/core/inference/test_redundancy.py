import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score

import relate

pytestmark = pytest.mark.filterwarnings("ignore::relate.RelateWarning")


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.standard_normal((600, 7)), columns=["a", "metres", "c", "d", "e", "mix", "free"])
    X["skewed"] = np.exp(2 * rng.standard_normal(600))
    X["total"] = X.a + 2 * X.skewed
    X["feet"] = (X.metres * 3.28 + 1).mask(rng.random(600) < 0.2)
    X["c1"], X["c2"] = X.c.to_numpy() + 0.15 * rng.standard_normal((2, 600))
    X["mix"] += X.d + X.e
    X["town"] = rng.choice([*"pqrs"], 600)
    X["code"] = X.town.map({"p": "z9", "q": "a1", "r": "k4", "s": "b2"})
    return X.join(pd.get_dummies(rng.choice(["red", "green", "blue"], 600, p=[0.6, 0.3, 0.1])))


@pytest.fixture(scope="module")
def found(table):
    return relate.learn_graph(table, "screen").redundancy().set_index("column")


def test_groups_are_named_for_what_they_are(found):
    groups = {frozenset(group.index): set(group.relation) for _, group in found.groupby("group")}
    assert groups == {
        frozenset(["a", "skewed", "total"]): {"exact sum"},
        frozenset(["metres", "feet"]): {"copy"},
        frozenset(["town", "code"]): {"copy"},
        frozenset(["red", "green", "blue"]): {"dummies"},
        frozenset(["c", "c1", "c2"]): {"near copy"},
    }
    assert found.predicted_by["total"] == ("a", "skewed") and found.predictability["total"] == 1


def test_predictability_is_a_held_out_r_squared(table, found):
    expected = cross_val_score(LinearRegression(), table[["d", "e"]], table.mix).mean()
    assert found.predictability["mix"] == pytest.approx(expected, abs=0.015)
    assert set(found.predicted_by["mix"]) == {"d", "e"}
    assert (found.predictability["free"], found.predicted_by["free"]) == (0, ())


def test_near_copies_stay_together_where_a_third_explains_both(table):
    graph = relate.learn_graph(table[["c", "c1", "c2"]], "screen")
    assert not graph.adjacency().loc["c1", "c2"]
    assert graph.redundancy().group.tolist() == [1, 1, 1]


def test_a_column_that_merges_rare_categories_is_no_copy():
    town = pd.Series([*"abc" * 60, *"uvwxyz"])
    table = pd.DataFrame({"town": town, "region": town.where(town < "d", "other")}).sample(
        frac=1, random_state=0
    )
    assert relate.learn_graph(table, "screen").redundancy().relation.tolist() == ["near copy"] * 2


def test_more_columns_than_rows_make_no_exact_sum():
    found = relate.learn_graph(np.random.default_rng(0).standard_normal((15, 30)), "screen").redundancy()
    assert found.group.isna().all()


def test_it_is_saved_with_a_model(table, found, tmp_path):
    model = relate.RelateRegressor("full", "mlp", max_steps=2).fit(table, np.arange(600.0) % 17)
    model.save(tmp_path / "model")
    loaded = relate.load(tmp_path / "model").graph_
    pd.testing.assert_frame_equal(loaded.redundancy(), model.graph_.redundancy())
    pd.testing.assert_frame_equal(loaded.edges(), model.graph_.edges())
    assert (
        loaded.redundancy().set_index("column").relation.dropna().to_dict()
        == found.relation.dropna().to_dict()
    )


def test_a_graph_without_the_record_says_how_to_get_one():
    with pytest.raises(relate.RelateError, match="learn_graph"):
        relate.Graph(["a", "b"], np.zeros((1, 2, 2)), np.zeros((1, 2, 2))).redundancy()


@pytest.mark.parametrize("gaps", [0, 0.1])
def test_a_number_that_codes_a_category_is_its_copy(gaps):
    rng = np.random.default_rng(0)
    code = rng.integers(16, size=400)
    X = pd.DataFrame({"code": code, "grade": rng.permutation([*"abcdefghijklmnop"])[code]})
    X["code"], X["half"] = X.code.mask(rng.random(400) < gaps), code // 2
    found = relate.learn_graph(X, "screen").redundancy().set_index("column")
    assert set(found.index[found.relation == "copy"]) == {"code", "grade"}
    assert found.predictability["grade"] == 1 and found.predicted_by["grade"] == ("code",)


def test_only_numbers_in_the_same_order_are_copies_unless_both_drift():
    a, b = np.random.default_rng(0).standard_normal((2, 300))
    X = pd.DataFrame({"a": a, "falls": np.exp(-a), "b": b, "square": b**2})
    found = relate.learn_graph(X, "screen").redundancy()
    assert set(found.column[found.relation == "copy"]) == {"a", "falls"}
    totals = pd.DataFrame({"a": np.abs(a).cumsum(), "b": np.abs(b).cumsum(), "day": np.arange(300)})
    assert "copy" not in set(relate.learn_graph(totals, "screen", time="day").redundancy().relation)
