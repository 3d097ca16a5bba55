import json
import pickle

import numpy as np
import pandas as pd
import pytest

import relate
from relate.data.table import Table
from relate.inference.summaries import Summary, like_for_like


def report(model, seed, *, related=0.0, names="abcde", target=None):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.standard_normal((500, len(names))), columns=list(names))
    X["e"] += related * X["d"]
    graph = relate.learn_graph(X, "screen")
    if model is None:
        return relate.report(None, X, graph=graph)
    y = (model(X) + 0.3 * rng.standard_normal(500)).rename(target)
    return relate.report(model, X, y, methods=["shap"], graph=graph)


def before(x):
    return x.a + x.b + 2 * x.c


@pytest.fixture(scope="module")
def first():
    return report(before, 0)


def test_other_rows_of_the_same_kind_give_no_finding(first):
    found = relate.contrast({"one": first, "two": report(before, 1, names="edcba")})
    assert found.findings == [] and "No column and no pair differs" in repr(found)
    assert (
        len(found.pairs) == 10 and found.pairs[["interaction (one)", "interaction (two)"]].notna().all().all()
    )
    importance = found.columns.set_index("column")["importance (one)"]
    assert importance.to_dict() == first.columns.set_index("column")["importance"].to_dict()


def test_each_planted_change_is_found_and_no_other(first, tmp_path):
    after = report(lambda x: x.a + x.b + 0.6 * x.a * x.b + 0.5 * x.c, 2, related=1)
    found = relate.contrast({2025: first, "<b>2026</b>": after, "again": first})
    assert [finding.split(". ")[0] for finding in found.findings] == [
        "c counts for more in 2025 than in <b>2026</b>",
        "a and b act together more in <b>2026</b> than in 2025",
        "d and e are more closely related in <b>2026</b> than in 2025",
    ]
    assert found.columns.query("differs")["column"].tolist() == ["c"]
    for name in ("page.html", "content.json", "pairs.csv"):
        found.save(tmp_path / name)
    assert "<b>2026" not in (tmp_path / "page.html").read_text("utf-8")
    assert len(json.loads((tmp_path / "content.json").read_text("utf-8"))["findings"]) == 3
    pairs = pd.read_csv(tmp_path / "pairs.csv").query("dependence_differs")
    assert pairs["association (<b>2026</b>)"].tolist() == pytest.approx([0.5**0.5], abs=0.06)


def test_a_column_or_a_model_that_one_report_lacks_is_no_difference(first):
    found = relate.contrast({"model": first, "data": report(None, 3, names="abdef")})
    assert found.findings == []
    assert found.columns.set_index("column").loc["f"].drop(["differs", "predictability (data)"]).isna().all()
    assert "data lacks c" in found._repr_html_()


def test_targets_in_other_units_are_each_on_their_own_scale():
    euros, cents = report(before, 0, target="euros"), report(lambda x: 100 * before(x), 1, target="cents")
    found = relate.contrast({"one": euros, "two": cents})
    assert found.findings == [] and "different outputs" in found._repr_html_()


def test_an_effect_that_turns_round_and_keeps_its_size_is_found(first):
    found = relate.contrast({"one": first, "two": report(lambda x: before(x) - 2 * x.a, 1)})
    assert found.findings == [
        "The effect of a turns round. Higher values raise the prediction in one, and lower it in two."
    ]
    assert found.columns.query("differs")["column"].tolist() == ["a"]


def test_models_that_differ_are_said_to_rest_on_uneven_rows(first):
    X = pd.DataFrame(np.random.default_rng(1).standard_normal((200, 5)), columns=list("abcde"))
    small = relate.report(lambda x: x.a + x.b, X, X.a + X.b + 0.3 * X.c, methods=["shap"])
    assert "small rests on 200 rows, and large on 500" in repr(
        relate.contrast({"small": small, "large": first})
    )


def data_contrast(**tables):
    reports = {
        name: relate.report(None, X, graph=relate.learn_graph(X, "screen")) for name, X in tables.items()
    }
    return relate.contrast(pickle.loads(pickle.dumps(reports)))


def linked(rows, seed=0, slope=1.0):
    """c follows a and b, and each of eight faint columns follows c."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"a": rng.standard_normal(rows), "b": rng.standard_normal(rows)})
    X["c"] = slope * X.a + X.b + rng.standard_normal(rows)
    return X.assign(**{f"faint{j}": 0.07 * X.c + rng.standard_normal(rows) for j in range(8)})


def test_uneven_sizes_give_other_graphs_but_the_same_partial_correlations():
    small, large = linked(300), linked(6000, seed=1)
    assert len(relate.learn_graph(small, "screen").edges()) + 4 < len(
        relate.learn_graph(large, "screen").edges()
    )
    found = data_contrast(small=small, large=large)
    assert found.findings == [] and "in how closely a pair is related." in repr(found)
    assert "how much a column counts" not in repr(found)
    precision = np.linalg.inv(large.cov())
    partial = abs(precision[0, 2]) / np.sqrt(precision[0, 0] * precision[2, 2])
    measured = found.pairs.set_index(["source", "target"])["association (large)"]
    assert measured["a", "c"] == pytest.approx(partial, abs=0.01) and measured["faint0", "faint1"] == 0


def test_the_error_of_an_association_is_its_scatter_also_where_rows_repeat():
    found = []
    for seed in range(40):
        X = linked(200, seed)[["a", "b", "c"]]
        X = X.loc[X.index.repeat(3)]
        summary = Summary.of(Table.read(X, groups=X.index.to_numpy()))
        found += like_for_like([summary], ("a", "c"), ["b"])
    values, errors = np.transpose(found)
    assert values.mean() == pytest.approx(0.5**0.5, abs=0.025)
    assert errors.mean() == pytest.approx(values.std(), rel=0.3)


def test_categories_are_matched_by_name_and_a_changed_link_is_found():
    def table(seed, effect):
        rng = np.random.default_rng(seed)
        town = rng.choice(["north", "south", "east", f"only in {seed}"], 800, p=[0.3, 0.3, 0.3, 0.1])
        return pd.DataFrame({"town": town, "rent": effect * (town == "south") + rng.standard_normal(800)})

    assert data_contrast(one=table(0, 2), two=table(1, 2)).findings == []
    (said,) = data_contrast(one=table(0, 2), two=table(1, 0)).findings
    assert said.startswith("town and rent are more closely related in one than in two.")


def test_a_nested_category_hides_no_change():
    def table(seed, effect):
        rng = np.random.default_rng(seed)
        online = rng.random(600) < 0.6
        films = np.where(online, rng.choice(["yes", "no"], 600), "no line")
        return pd.DataFrame(
            {"online": online, "films": films, "bill": effect * online + rng.normal(size=600)}
        )

    (said,) = data_contrast(one=table(0, 0), two=table(1, 2)).findings
    assert "and bill are more closely related in two than in one." in said


def test_what_cannot_be_measured_alike_is_not_called_the_same():
    X = linked(600)[["a", "c"]]
    gappy = data_contrast(one=X, two=X.assign(a=X.a.mask(X.index % 3 > 0)))
    assert "Nothing could be compared." in repr(gappy) and "not compared: a · c." in repr(gappy)
    short = data_contrast(one=X, two=X[:30])
    assert "Nothing could be compared." in repr(short) and "too few independent rows" in repr(short)


def test_an_overfitted_model_has_wider_errors():
    X = linked(500)[["a", "b"]]
    y, graph = X.a + X.b + np.random.default_rng(1).standard_normal(500), relate.learn_graph(X, "screen")
    models = {"right": lambda x: x.a + x.b, "noisy": lambda x: x.a + x.b + 2 * np.sin(300 * x.a)}
    scored = {name: relate.report(f, X, y, methods=["shap"], graph=graph) for name, f in models.items()}
    found = relate.contrast(scored)
    a = found.columns.set_index("column").loc["a"]
    assert found.findings == [] and a["importance (noisy)"] > 1.5 * a["importance (right)"]


def test_bad_input(first):
    for given, message in [
        ([first, first], "by name"),
        ({"a": first}, "from 2 to"),
        ({1: first, "1": first}, "different"),
    ]:
        with pytest.raises(relate.RelateError, match=message):
            relate.contrast(given)
