import numpy as np
import pandas as pd
import pytest

from relate.data.leaks import parts_of_target
from relate.data.table import Table
from relate.inference.segments import find_segments
from relate.reporting.wording.segments import rule


def columns(rng, rows=2000):
    X = pd.DataFrame(rng.standard_normal((rows, 3)), columns=list("abc"))
    return X.assign(
        plan=rng.choice(["basic", "plus", "pro", "trial", "old"], rows),
        rooms=rng.integers(1, 7, rows),
        income=np.where(rng.random(rows) < 0.1, np.nan, rng.lognormal(10, 1, rows)),
        day=pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 365, rows), "D"),
    )


@pytest.mark.parametrize(
    ("planted", "words"),
    [
        ("plan == 'trial' and rooms > 3", {"plan is trial and rooms > 3"}),
        ("income != income", {"income is missing"}),
        ("plan in ['old', 'pro']", {"plan is old or pro", "plan is pro or old"}),
        ("rooms == 2 and plan != 'plus'", {"plan is not plus and rooms is 2"}),
    ],
)
def test_a_planted_segment_is_named_with_its_own_figures(planted, words):
    rng = np.random.default_rng(0)
    X = columns(rng)
    inside = X.eval(planted).to_numpy()
    losses = np.abs(rng.standard_normal(len(X))) * np.where(inside, 4, 1)
    [segment] = find_segments(Table.read(X), losses, 0)
    assert rule(segment) in words
    assert segment.ratio == pytest.approx(losses[inside].mean() / losses[~inside].mean())


@pytest.mark.parametrize(
    "planted", ["a > 0.4 and b < -0.5", "-0.2 < c < 0.2", "day > '2024-11-01'", "income > 6e4"]
)
def test_a_rule_as_it_is_written_selects_exactly_its_rows(planted):
    rng = np.random.default_rng(1)
    X = columns(rng)
    inside = X.eval(planted).to_numpy()
    segment = find_segments(Table.read(X), rng.exponential(np.where(inside, 4, 1)), 0)[0]
    written = rule(segment).replace("≤", "<=")
    written = written.replace("> 2024", "> '2024") + "'" if "day" in written else written
    assert np.flatnonzero(X.eval(written)).tolist() == segment.rows.tolist()
    assert inside[segment.rows].sum() > 0.7 * max(inside.sum(), len(segment.rows))


@pytest.mark.parametrize("grouped", [False, True])
def test_even_losses_seldom_have_a_segment(grouped):
    """A group's rows share their cells and their loss, which would pass for a segment row by row."""
    named = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        rows = np.arange(600) // (10 if grouped else 1)
        table = Table.read(columns(rng, 600).iloc[rows, :5], groups=rows if grouped else None)
        named += bool(find_segments(table, np.abs(rng.standard_t(3, 600))[rows], seed))
    assert named <= 3


def test_few_rows_are_not_searched():
    rng = np.random.default_rng(0)
    assert find_segments(Table.read(columns(rng, 60)), rng.random(60), 0) is None


@pytest.mark.parametrize(
    ("formula", "parts"),
    [
        ("rooms + income.fillna(0)", {"rooms": 1, "income": 1}),
        ("100 * a - 20 * b + 3", {"a": 100, "b": -20}),
        ("a + b + 0.05 * sin(100 * c)", {}),
        ("a * b", {}),
    ],
)
def test_only_an_exact_sum_has_parts(formula, parts):
    X = columns(np.random.default_rng(0), 300)
    X["income"] /= 1000
    X["decoy"] = X.a - 0.2 * X.b + 0.1 * X.c**2
    y = X.eval(formula, engine="python").round(3)
    assert parts_of_target(X, Table.read(X).kinds, y) == pytest.approx(parts, rel=1e-3)


def test_a_few_rows_that_repeat_make_no_sum():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(np.tile(rng.standard_normal((8, 11)), (50, 1))).add_prefix("x")
    y = X.pop("x10")
    assert parts_of_target(X, Table.read(X).kinds, y) == {}
    assert parts_of_target(X, Table.read(X).kinds, 2 * X.x3) == pytest.approx({"x3": 2})
