"""find_interactions, on planted truths."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from scipy.special import softmax

import relate
from relate.inference.interactions import search
from relate.stats import additive
from relate.testing import simulate
from relate.testing.simulations.catalogue import CASES

pytestmark = pytest.mark.filterwarnings("ignore::relate.RelateWarning")


def normal(rows=1000, columns="abcd", seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(rng.standard_normal((rows, len(columns))), columns=[*columns]), rng.standard_normal(
        rows
    )


def confirmed(X, y, **options):
    found = relate.find_interactions(X, y, **options)
    return [pair.source + pair.target for pair in found[found["confirmed"].fillna(False)].itertuples()]


def test_the_hard_tables_seldom_have_a_pair():
    """At a level of 5%, more than 6 of these 44 runs would happen less than once in a hundred."""
    wrong = []
    for name in (name for name in CASES if name.startswith("additive-") and name != "additive-real"):
        for seed in range(4):
            one_problem = name.split("-")[1] in ("heavy", "uneven", "rare")
            settings = {} if one_problem else {"problem": ("regression", "classification")[seed % 2]}
            case = simulate(name, rows=1000, seed=seed, **settings)
            wrong += [name] * bool(confirmed(case.X, case.y, groups=case.groups, time=case.time))
    assert len(wrong) <= 6, wrong


@pytest.mark.parametrize("problem", ["regression", "classification"])
def test_a_weak_pair_is_found(problem):
    case = simulate("weak-interaction", problem=problem)
    assert confirmed(case.X, case.y) == ["x5x6"]


@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
def test_the_size_is_the_joint_effects_spread_and_the_limits_cover_the_truth(scale):
    X, noise = normal(3000)
    found = relate.find_interactions(X, scale * (1e4 + 0.5 * X.a * X.b + 0.04 * X.c * X.d + X.c + noise))
    assert list(found) == ["source", "target", "confirmed", "size", "size_limit", "p_value"]
    found = found.set_index(found.source + found.target)
    assert found["size"]["ab"] / scale == pytest.approx(0.5, abs=0.05)
    assert 0.5 < found.size_limit["ab"] / scale < 0.65 and 0.04 < found.size_limit["cd"] / scale < 0.13


def test_a_pair_among_three_classes_and_none_for_their_sums():
    X, _ = normal(1500)
    for weight, expected in ((0, []), (1, ["ab"])):
        logits = np.column_stack([X.a + X.b, weight * X.a * X.b + np.sin(2 * X.c), X.d**2 - X.a])
        y = np.array([*"pqr"])[np.random.default_rng(1).multinomial(1, softmax(logits, axis=1)).argmax(1)]
        assert confirmed(X, y) == expected


def test_categories_gaps_dates_and_vectors():
    X, noise = normal(columns="abcde")
    y = X.a * (X.b > 0) + (X.c > 1) * X.d + X.d * X.e + 0.5 * noise
    X["b"] = np.where(X.b > 0, "up", "down")
    X["c"] = X.c.mask(X.c > 1)
    X["d"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(100 * X.d, "D")
    X["e"] = list(np.column_stack([3 * X.e, np.random.default_rng(1).standard_normal(len(X))]))
    assert sorted(confirmed(X, y)) == ["ab", "cd", "de"]


@pytest.mark.parametrize("memory", [0, 0.9])
def test_a_look_alike_is_not_confirmed_beside_the_real_pair(memory):
    rng = np.random.default_rng(0)
    a, b, c, d = lfilter([(1 - memory**2) ** 0.5], [1, -memory], rng.standard_normal((4, 1000)))
    X = pd.DataFrame({"a": a, "b": b, "c": 0.9 * a + 0.44 * c, "d": 0.9 * b + 0.44 * d})
    assert confirmed(X, a * b + rng.normal(0, 0.3, len(X))) == ["ab"]


def test_repeats_and_groups_count_once():
    X, noise = normal(100)
    again = np.random.default_rng(2).permutation(np.arange(100).repeat(10))
    y, copies = (X.a * X.b + 0.5 * noise).to_numpy()[again], X.iloc[again]
    assert set(confirmed(copies, y)) <= {"ab"}
    jittered = copies + 0.01 * np.random.default_rng(3).standard_normal(copies.shape)
    assert set(confirmed(jittered.assign(who=again), y, groups="who")) <= {"ab"}


def test_only_the_ratios_of_weights_matter_and_a_zero_leaves_the_row_out():
    X, noise = normal()
    y, weights = X.a * X.b + noise, np.random.default_rng(1).integers(3, size=len(X))
    y[weights == 0] += 5 * X.c * X.d
    found = relate.find_interactions(X, y, sample_weight=weights)
    kept = weights > 0
    pd.testing.assert_frame_equal(
        found, relate.find_interactions(X[kept], y[kept], sample_weight=1e3 * weights[kept])
    )
    assert found["confirmed"].tolist() == [True] + [False] * 5


def test_what_is_not_tested_is_missing_and_is_said(monkeypatch):
    X, noise = normal(columns="abcdefgh")
    monkeypatch.setattr(search, "MOST_TESTED", 21)
    with pytest.warns(relate.RelateWarning) as caught:
        found = relate.find_interactions(X.assign(same=1), X.g * X.h + noise)
    said = " ".join(str(warning.message) for warning in caught)
    assert found["confirmed"].isna().tolist() == (found["target"] == "same").tolist()
    screened = (found["p_value"].isna() & found["confirmed"].notna()).sum()
    assert screened > 0 and f"The other {screened} have no size" in said and "No pair with 'same'" in said
    assert found.loc[0, ["source", "target", "confirmed"]].tolist() == ["g", "h", True]


def test_a_coarse_curve_of_a_wide_table_does_not_pass_for_a_pair(monkeypatch):
    monkeypatch.setattr(additive, "NUMBER_FUNCTIONS", (15, 15))  # three a column, as among 300 columns
    cases = [simulate("additive-close", rows=2000, seed=seed) for seed in range(3)]
    assert not any(confirmed(case.X, case.y) for case in cases)
    monkeypatch.setattr(additive, "MOST_REFINED", 0)
    assert any(confirmed(case.X, case.y) for case in cases)


def test_what_hides_every_pair_is_named():
    X, noise = normal(300)
    y = X.a * X.b + noise
    with pytest.warns(relate.RelateWarning, match="'outcome' gives the target away"):
        relate.find_interactions(X.assign(outcome=y), y)
    with pytest.warns(relate.RelateWarning, match=r"One row, whose target is 1e\+06, has most"):
        relate.find_interactions(X, y.mask(y.index == 3, 1e6))
    with warnings.catch_warnings(action="error"):
        assert confirmed(X, y) == ["ab"]


def test_a_class_of_one_row_is_named():
    X, noise = normal(200)
    with pytest.warns(relate.RelateWarning, match="class 'odd' has one row"):
        assert confirmed(X, np.r_[["odd"], np.where(X.a + noise > 0, "up", "down")[1:]]) == []


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": np.full(100, 2.5), "problem": "regression"}, "same value in every row"),
        ({"y": np.ones(100)}, "only one class"),
        ({"X": np.random.default_rng(0).random((100, 120))}, "no more rows than columns"),
        ({"X": np.random.default_rng(0).random((100, 1))}, "fewer than two columns"),
        ({"groups": np.arange(100) % 4}, "fewer than 10 independent groups"),
        ({"y": np.arange(100) % 25, "problem": "classification"}, "more than 20 classes"),
        ({"groups": [1, 2]}, "100 rows but groups has 2"),
        ({"time": "day"}, "no column 'day'"),
        ({"sample_weight": -np.ones(100)}, "negative in 100 rows"),
        ({"sample_weight": np.zeros(100)}, "zero in every row"),
        ({"sample_weight": np.full(100, np.nan)}, "missing or infinite"),
        ({"sample_weight": ["heavy"] * 100}, "must hold numbers"),
        ({"sample_weight": np.r_[1000, np.ones(99)]}, "count as fewer than 40"),
        ({"y": "price"}, "y must hold the target's value for each row, not 'price'"),
        ({"problem": "ranking"}, "problem must be"),
        ({"problem": ["regression"]}, "problem must be"),
    ],
)
def test_what_cannot_be_tested_gets_its_cause(change, message):
    X, y = normal(100)
    with pytest.raises(relate.RelateError, match=message):
        relate.find_interactions(**{"X": X, "y": y} | change)
