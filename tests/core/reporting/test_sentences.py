"""Over generated reports, every name, count and rank in a sentence agrees with the tables."""

import itertools
import json
import re

import numpy as np
import pandas as pd
import pytest

import relate
from relate_plugins import SHAP

pytestmark = pytest.mark.filterwarnings("ignore::relate.RelateWarning")


def generated(seed, make_graph):
    """A function with random effects and pairs, of which the target has only some."""
    rng = np.random.default_rng(seed)
    names = [f"x{j}" for j in range(rng.integers(3, 6))]
    X = pd.DataFrame(rng.standard_normal((rng.choice([60, 300]), len(names))), columns=names)
    X["x1"] = X["x1"] * rng.choice([1, 0.1]) + X["x0"]
    every_pair = list(itertools.combinations(names, 2))
    slopes = rng.normal(size=len(names)) * 2

    def function(sizes):
        return lambda x: (
            x[names] @ slopes + sum(s * x[a] * x[b] for s, (a, b) in zip(sizes, every_pair, strict=True))
        )

    sizes = rng.choice([0, 0, 0, 0.1, 1], len(every_pair))
    other_sizes = np.where(rng.random(len(sizes)) < 0.7, sizes, rng.choice([0, 1], len(sizes)))
    y = function(other_sizes)(X) + rng.normal(0, rng.choice([0.1, 3]), len(X))
    edges = {pair: (rng.random(), 0.01, 0) for pair in every_pair if rng.random() < 0.4}
    graph = relate.learn_graph(X, "screen", random_state=0) if seed % 2 else make_graph(names, edges)
    method = SHAP(pairs=every_pair[:2]) if seed % 3 == 2 else "shap"
    return relate.report(
        function(sizes), X, y, train=(X, y), graph=graph, methods=[method], random_state=seed
    )


def claims(report, finding):
    """Patterns of sentences, each with a function from what it captures to whether that is true."""
    pairs, ranking = report.pairs, list(report.columns["column"])
    flags = pairs.select_dtypes(["boolean", "bool"]).fillna(False).astype(bool)
    named = [pairs.index[(pairs.source == a) & (pairs.target == b)][0] for a, b in finding["pairs"]]
    interacting, backed = flags["interacting"], flags["backed"]

    def is_largest(marks, by="interaction"):
        return (marks[named[0]] and pairs[by][named[0]] == pairs[by][marks].max()) or pairs[by].isna().all()

    def lists(marks):
        others = re.search(r"(\d+) other pair", finding["headline"])
        return marks[named].all() and len(named) + (int(others[1]) if others else 0) == marks.sum()

    def counts(answers):
        return lambda found, among: (int(found), int(among)) == (answers.sum(), answers.count())

    def largest_step(label, way, name):
        steps = report.row(int(label))[1:]
        return steps.abs().idxmax() == name and (steps[name] > 0) == (way == "up")

    return {
        r"^(.*) drives? the prediction most": lambda said: (
            (top := re.findall(r"x\d", said)) == ranking[: len(top)]
        ),
        r"In the average row, (x\d) adds": lambda name: name == ranking[0],
        r"for (x\d)\. Column by column, .* (x\d), at number (\d)": lambda first, name, rank: (
            (first, name) == (ranking[0], ranking[int(rank) - 1])
        ),
        r"act together, and the data back it": lambda: is_largest(interacting & backed),
        r"back a joint effect of": lambda: is_largest(backed) and not (interacting & backed).any(),
        r"The model combines x": lambda: is_largest(interacting) and not backed.any(),
        r"No pair of columns clearly": lambda: not interacting.any() and pairs["interacting"].notna().all(),
        r"No tested pair of columns": lambda: not interacting.any() and pairs["interacting"].isna().any(),
        r"No two columns are clearly": lambda: pairs["dependent"].eq(False).fillna(False).all(),
        r"(\d+) of (\d+) (?:tested )?pairs? counts? as interacting": counts(pairs["interacting"]),
        r"(\d+) of (\d+) (?:tested )?pairs? (?:is|are) dependent": counts(pairs["dependent"]),
        r"(\d+) of the \d+ pairs w\w+ not tested": lambda n: int(n) == pairs["interacting"].isna().sum(),
        r"back (\d+) of those": lambda n: int(n) == (backed & interacting).sum(),
        r"(?:back|those, and) (\d+) (?:other )?pair": lambda n: int(n) == (backed & ~interacting).sum(),
        r"The data do not back": lambda: lists(interacting & flags["ruled_out"]),
        r"cannot tell if the model is right": lambda: lists(interacting & flags["too_few_rows"]),
        r"The model misses": lambda: lists(flags["missed"]),
        r"may hide an interaction": lambda: lists(flags["may_hide"]),
        r"are (?:the most closely )?related, given": lambda: (
            flags["dependent"][named[0]] and is_largest(flags["dependent"], "association")
        ),
        r"interact without being dependent": lambda: pairs["verdict"][named[0]] == "interacting",
        r"are dependent without interacting": lambda: pairs["verdict"][named[0]] == "dependent",
        r"(\d+) pairs are (\w+) only": lambda n, verdict: int(n) == (pairs["verdict"] == verdict).sum(),
        r"(\d+) columns form (\d+) redundant": lambda n, groups: (
            (int(n), int(groups)) == (report.columns["group"].count(), report.columns["group"].nunique())
        ),
        r"Row (\d+), .* largest step (\w+) is that (x\d)": largest_step,
    }


@pytest.mark.parametrize("seed", range(6))
def test_sentences_agree_with_the_tables(seed, make_graph, tmp_path):
    report = generated(seed, make_graph)
    report.save(tmp_path / "r.json")
    report.save(tmp_path / "r.html")
    content = json.loads((tmp_path / "r.json").read_text("utf-8"))
    page = (tmp_path / "r.html").read_text("utf-8")
    sections = {section["id"]: section for section in content["sections"]}
    plots = [*sections["effects"]["plots"], *sections["graph"]["counted"]["pairs"]]
    plotted = {frozenset([plot["source"], plot["target"]]) for plot in plots}

    checked = 0
    for place, finding in enumerate(content["findings"]):
        text = f"{finding['headline']} {finding['detail']}"
        assert page.count(f'id="finding-{place}"') == 1, text
        spelt_out = set(map(frozenset, re.findall(r"(x\d) (?:with|and|·) (x\d)", text)))
        if finding["section"] in ("effects", "graph", "scatter", "rows"):
            assert spelt_out == set(map(frozenset, finding["pairs"])) and spelt_out <= plotted, text
        for pattern, holds in claims(report, finding).items():
            if found := re.search(pattern, text):
                assert holds(*found.groups()), text
                checked += 1
    assert checked >= 3
