"""A report on one of several classes."""

import pickle

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import relate


def test_each_class_has_its_own_directions_pairs_and_steps(three_classes):
    report, model, X = three_classes
    assert set(report.columns["direction"]) == {"by class"}
    expected = {"red": ("up", "down"), "green": ("down", "down"), "<b>blue": ("none", "up")}
    logits = np.log(model.predict_proba(X))
    for position, (label, ways) in enumerate(expected.items()):
        own = report.for_class(label)
        columns = own.columns.set_index("column")
        assert tuple(columns.loc[["a", "d"], "direction"]) == ways
        share = 2 / 3 if label == "<b>blue" else 1 / 3  # of 2d, in a centred logit
        truth = share * 2 * (X.d - X.d[:32].mean()).abs().mean()
        assert columns.loc["d", "importance"] == pytest.approx(truth, rel=0.08)
        assert own.pairs.query("interacting")[["source", "target"]].to_numpy().tolist() == [["b", "c"]]
        assert own.row("r7").sum() == pytest.approx(logits[7, position] - logits[7].mean(), abs=1e-6)
        assert own.scores.equals(report.scores) and f"class '{label}' most" in " ".join(own.findings)


def test_a_class_has_its_own_recall_and_precision(three_classes):
    report, model, X = three_classes
    red, green = ((model.predict(X) == label).sum() for label in ("red", "green"))
    # One row that is predicted red is labelled green.
    assert report.for_class("red").findings.count(
        f"The model finds 100% of the {red - 1} rows of class 'red'. "
        f"Where it predicts that class, it is right for {(red - 1) / red:.0%}."
    )
    said = f"finds {green / (green + 1):.0%} of the {green + 1} rows of class 'green'"
    assert said in " ".join(report.for_class("green").findings)


def test_a_pickled_report_keeps_its_classes_and_an_unknown_one_is_refused(three_classes):
    report = three_classes[0]
    copy = pickle.loads(pickle.dumps(report))
    assert copy.for_class("red").findings == report.for_class("red").findings
    for one in (report, copy, report.for_class("red")):
        with pytest.raises(relate.RelateError, match="no class 'pink'; choose one of 'red', 'green'"):
            one.for_class("pink")


def test_a_class_that_the_page_lacks_is_explained_when_asked_for(normal_table, make_graph):
    X = normal_table("ab", 30)
    settings = {"graph": make_graph(list("ab")), "methods": ["shap"]}
    report = relate.report(LogisticRegression().fit(X, X.a > 0), X, **settings)
    np.testing.assert_allclose(report.for_class(False).row(3), -report.row(3))
    with pytest.raises(relate.RelateError, match="has no classes"):
        relate.report(lambda x: x.a, X, **settings).for_class(0)
