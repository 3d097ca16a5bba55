import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score

import relate
from relate.inference.relations.nesting import find_nesting
from relate.reporting.analysis.redundant_groups import find_redundancy
from relate.reporting.wording import redundancy as words
from relate.testing import simulate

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


def relations_of(X, **options):
    """The graph's table by column, and the report's sentences."""
    graph = relate.learn_graph(X, "screen", **options)
    found = find_redundancy(graph, X)
    said = [words.sentence(one) for group in found.groups for one in group.relations]
    return graph.redundancy().set_index("column"), said + [words.sentence(one) for one in found.others]


def factors(seed=0, rows=500):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"a": rng.integers(1, 73, rows), "b": rng.uniform(20, 110, rows)})
    return X.assign(c=rng.lognormal(0, 0.5, rows), noise=rng.standard_normal(rows))


@pytest.mark.parametrize(
    ("formula", "sentence"),
    [
        ("a * b", "d is a times b."),
        ("a / b", "d is a divided by b."),
        ("-2.5 * a * noise", "d is -2.5 times a times noise."),
        ("703 * b / c**2", "d is 703 times b divided by c squared."),
        ("a * b * c", "d is a times b times c."),
        ("a * b + 60 * noise", "d is about a times b, which gives over 99% of its variation."),
    ],
)
def test_a_product_or_a_ratio_is_said_as_its_formula(formula, sentence):
    X = factors().eval(f"d = {formula}")
    X = X.drop(columns="noise") if "+" in formula else X
    found, said = relations_of(X.assign(d=X.d.mask(X.index % 10 == 0)))
    assert said[0] == sentence
    assert set(found.index[found.relation == "product"]) == {"d", *found.predicted_by["d"]}
    assert 0.99 < found.predictability["d"] <= 1


@pytest.mark.parametrize("formula", ["a + b + noise", "b + noise / 10", "a * b + 800 * noise"])
def test_a_sum_a_near_copy_or_a_loose_product_is_no_product(formula):
    found, _ = relations_of(factors().eval(f"d = {formula}").eval("noise = 100 + noise"))
    assert found.relation["d"] != "product"


def test_nested_categories_are_said_by_their_values_and_form_no_group():
    rng = np.random.default_rng(0)
    online, city = rng.random(600) < 0.8, rng.integers(30, size=600)
    X = pd.DataFrame({"online": online, "films": np.where(online, rng.choice(["yes", "no"], 600), "no line")})
    X["city"], X["state"] = [f"c{one}" for one in city], [f"s{one // 6}" for one in city]
    found, said = relations_of(X)
    assert set(said) == {
        "online is false exactly when films is “no line”.",
        "state follows from city: rows with the same city have the same state.",
    }
    assert set(found.index[found.relation == "nested"]) == {"online", "films", "state"}
    assert found.group.isna().all() and found.predictability["state"] == 1
    assert found.predictability["films"] < 0.5 and found.predicted_by["films"][0] == "online"

    X.loc[X.index[online][0], "films"] = "no line"
    assert pd.isna(relations_of(X)[0].relation["films"])


def test_chance_nests_nothing_in_a_column_of_many_values():
    rng = np.random.default_rng(0)
    for values in (50, 300, 1000, 10_000):
        for share in (0.003, 0.02, 0.5):
            for _ in range(20):
                assert find_nesting((rng.random(300) < share) * 1, rng.integers(values, size=300)) is None


@pytest.mark.parametrize("rows", [40, 1000])
def test_a_wild_row_makes_no_relation_and_hides_none(rows):
    X = factors(rows=rows).eval("total = c + noise")
    X.iloc[7, :3] = 999_999_999
    found, said = relations_of(X)
    assert said == ["total is the sum of c and noise."]
    assert found.group[["a", "b"]].isna().all() and found.predictability.between(0, 1).all()
    assert found.predictability[["a", "b"]].max() < 0.1


def test_two_hundred_categories_predict_as_their_means_do():
    X = simulate("no-edge-200-categories").X[["a", "region"]]
    expected = cross_val_score(LinearRegression(), pd.get_dummies(X.region), X.a).mean()
    assert relations_of(X)[0].predictability["a"] == pytest.approx(expected, abs=0.015)
