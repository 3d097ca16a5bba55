import json

import numpy as np
import pandas as pd
import pytest
import torch

from relate import RelateError, RelateWarning
from relate.data.encoding import Encoding, choose_columns, guess_problem, leak_notices
from relate.data.frames import as_frame
from relate.data.scaling import Scaler


def encode(frame, y=None, **options):
    return Encoding.fit(frame, choose_columns(frame)[0], y, **options)


@pytest.fixture
def mixed():
    rng, n = np.random.default_rng(0), 200
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, n), "D")
    return pd.DataFrame(
        {
            "float": np.where(rng.random(n) < 0.1, np.nan, rng.normal(size=n)),
            "count": pd.array([None, *rng.integers(0, 4, n - 1)], dtype="Int64"),
            "arrow": pd.array(rng.normal(size=n), dtype="float64[pyarrow]"),
            "flag": pd.array([None, *(rng.random(n - 1) < 0.3)], dtype="boolean"),
            "zero_one": rng.integers(0, 2, n),
            "colour": rng.choice(["red", "None", "NA"], n),
            "coded": pd.Categorical(rng.choice([10, 20, 30], n)),
            "wait": pd.to_timedelta(rng.integers(0, 999, n), "s"),
            "zoned": days.tz_localize("Asia/Tokyo"),
            "period": days.to_period("M"),
            "date_objects": days.date,
            "date_text": days.strftime("%d/%m/%Y"),
            "number_text": ["?", *map(str, rng.normal(size=n - 1))],
        }
    )


def test_kinds_of_pandas_types(mixed):
    kinds, notices = choose_columns(mixed)
    assert notices == []
    assert {kind: [name for name in kinds if kinds[name] == kind] for kind in kinds.values()} == {
        "numeric": ["float", "count", "arrow", "wait", "number_text"],
        "boolean": ["flag", "zero_one"],
        "categorical": ["colour", "coded"],
        "date": ["zoned", "period", "date_objects", "date_text"],
    }


def test_a_date_is_the_same_elapsed_time_in_every_type(mixed):
    frame = encode(mixed).rows(mixed).frame()
    days = (pd.to_datetime(mixed["date_objects"]) - pd.Timestamp(0)).dt.days
    np.testing.assert_allclose(frame["date_objects"], days)
    np.testing.assert_allclose(frame["date_text"], days)
    np.testing.assert_allclose(frame["zoned"], days - 9 / 24)
    assert frame["colour"].tolist() == mixed["colour"].tolist()


def test_a_row_encodes_the_same_alone_and_after_saving(mixed):
    encoding = encode(mixed, mixed["zero_one"] > 0, classes=np.array([False, True]))
    record = json.loads(json.dumps(encoding.to_json(), allow_nan=False))
    restored = Encoding.from_json(record)
    assert restored.to_json() == record and restored.schema == encoding.schema
    assert restored.classes == [False, True] and type(restored.classes[0]) is bool
    alone = torch.cat([restored.features(mixed.iloc[[i], ::-1].assign(extra=1)) for i in range(30)])
    assert torch.equal(alone, encoding.features(mixed)[:30])
    assert encoding.features(mixed)[..., -1].sum() == mixed.isna().sum().sum() + 1


@pytest.mark.parametrize("field, value", [("unit", 0.0), ("unit", "1"), ("mean", float("nan")), ("more", 1)])
def test_a_damaged_record_is_refused(mixed, field, value):
    record = encode(mixed).to_json()
    record["columns"][0]["coder"]["scaler"][field] = value
    with pytest.raises(RelateError, match="damaged"):
        Encoding.from_json(record)


def test_columns_without_information_are_left_out_and_measurements_kept():
    rng, n = np.random.default_rng(1), 100
    frame = pd.DataFrame(
        {
            "Unnamed: 0": range(n),
            "patientId": rng.permutation(n) + 1000,
            "code": [f"A{i}" for i in range(n)],
            "remark": [f"seen again on visit {i % 80}" for i in range(n)],
            "same": 1.5,
            "blank": np.nan,
            "sorted_height": np.sort(rng.normal(size=n)),
            "price_paid": rng.choice(10**6, n, replace=False),
            "ticked": np.where(rng.random(n) < 0.3, "x", None),
        }
    )
    kinds, notices = choose_columns(frame)
    assert list(kinds) == ["sorted_height", "price_paid", "ticked"]
    assert all(repr(name) in " ".join(notices) for name in frame.columns[:6])
    assert {"patientId", "code"} <= set(choose_columns(frame.head(8))[0])
    told = choose_columns(frame, numeric="patientId", categorical=["code"], drop=["ticked"])[0]
    assert (told["patientId"], told["code"], "ticked" in told) == ("numeric", "categorical", False)


def test_a_stray_word_among_numbers_is_pointed_out():
    kinds, notices = choose_columns(pd.DataFrame({"dose": [*map(str, range(10, 40)), "about 5"]}))
    assert kinds == {"dose": "numeric"} and "'about 5'" in notices[0]


@pytest.mark.parametrize(
    "values, options, message",
    [
        ([1.0, np.inf], {}, "'a' holds infinity"),
        ([1j, 2j], {}, "Complex data"),
        ([{"k": 1}, {"k": 2}], {}, "nested"),
        ([1, 1], {}, "no column to learn from"),
        ([1, 2], {"drop": ["b"]}, "drop names 'b'"),
        ([1, 2], {"drop": "a", "numeric": "a"}, "both drop and numeric"),
        (["x", "y"], {"numeric": "a"}, "holds no numbers"),
        (["01/02/2024", "03/04/2024"], {}, "day or the month"),
        ([np.ones(2), np.ones(3)], {}, "one length"),
    ],
)
def test_unusable_columns(values, options, message):
    with pytest.raises(RelateError, match=message):
        choose_columns(pd.DataFrame({"a": values}), **options)


@pytest.mark.parametrize("n", [30, 300, 5000])
@pytest.mark.parametrize("shape", ["normal", "uniform", "mild skew", "counts"])
def test_ordinary_columns_stay_linear(shape, n):
    for rng in map(np.random.default_rng, range(10)):
        x = {
            "normal": rng.normal(size=n),
            "uniform": rng.random(n),
            "mild skew": rng.gamma(6, size=n),
            "counts": rng.poisson(4, n).astype(float),
        }[shape]
        scores = Scaler.fit(x)(x)
        inside = np.abs(scores) < 5
        assert np.corrcoef(x[inside], scores[inside])[0, 1] == pytest.approx(1, abs=1e-12)
        assert scores.std() == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("shape", ["lognormal", "left skew", "cauchy", "mostly zero", "outlier"])
def test_wild_columns_are_tamed_in_any_units(shape, seed):
    rng, n = np.random.default_rng(seed), 1000
    x = {
        "lognormal": rng.lognormal(0, 2, n),
        "left skew": -rng.lognormal(0, 2, n),
        "cauchy": rng.standard_cauchy(n),
        "mostly zero": rng.lognormal(8, 1, n) * (rng.random(n) < 0.08),
        "outlier": np.append(rng.normal(size=n), 1e12),
    }[shape]
    scores = Scaler.fit(x)(x)
    assert np.abs(scores).max() <= 8 and np.ptp(np.quantile(scores, [0.05, 0.95])) > 2
    assert (np.diff(scores[np.argsort(x)]) >= 0).all()
    for factor, shift in [(1e-9, 0), (1e6, -3e9)]:
        moved = x * factor + shift
        np.testing.assert_allclose(Scaler.fit(moved)(moved), scores, atol=1e-6)


def test_small_differences_between_large_numbers_survive():
    frame = pd.DataFrame({"t": 1.7e12 + np.arange(100.0)})
    assert (encode(frame).features(frame)[:, 0, 0].diff() > 0.03).all()


def test_renaming_categories_changes_nothing():
    codes = np.random.default_rng(0).integers(0, 2, (40, 3))
    tables = [pd.DataFrame(np.array(names)[codes], columns=list("abc")) for names in ([0, 1], ["z", "a"])]
    assert torch.equal(*(encode(table).features(table) for table in tables))


def test_rare_and_unseen_categories():
    many = [f"c{i}" for i in range(100) for _ in range(10)]
    frame = pd.DataFrame({"many": many, "rare": ["a"] * 998 + ["b", "c"], "few": ["a", "b"] * 500})
    encoding = encode(frame)
    assert [node.width for node in encoding.schema.nodes] == [64, 2, 2]
    assert len(encoding.notices) == 2
    with pytest.warns(RelateWarning, match="not seen") as caught:
        features = encoding.features(pd.DataFrame({"many": ["new"], "rare": ["new"], "few": ["new"]}))
    assert len(caught) == 3 and features[0].argmax(1).tolist() == [63, 1, 64]


def test_another_spelling_of_a_name_or_category_is_matched():
    encoding = encode(pd.DataFrame({"blood_type": ["A", "B"] * 5, "doors": ["2", "5+"] * 5}))
    features = encoding.features(pd.DataFrame({"Blood Type": [" b"], "doors": [2]}))
    assert features[0].argmax(1).tolist() == [1, 0]
    with pytest.raises(RelateError, match="lacks 'doors'"):
        encoding.features(pd.DataFrame({"blood_type": ["A"]}))


def test_columns_that_are_empty_or_constant_in_the_fitting_rows(mixed):
    kinds = choose_columns(mixed)[0]
    fitting = mixed.iloc[[1, 1, 1]].assign(colour=None, float=np.nan, date_text=None)
    with pytest.warns(RelateWarning):
        assert Encoding.fit(fitting, kinds).features(mixed).isfinite().all()


def test_vectors_with_padding_beside_other_columns(mixed):
    tokens = np.random.default_rng(0).normal(3, 2, (200, 2, 5))
    tokens[0, 1], tokens[1, 1] = 0, np.nan
    frame = pd.concat([as_frame(tokens), mixed], axis=1)
    features = Encoding.from_json(encode(frame).to_json()).features(frame)
    assert features[:2, 1].tolist() == [[0, 0, 0, 0, 0, 1]] * 2
    first = tokens[:, 0]
    np.testing.assert_allclose(features[:, 0, :5], (first - first.mean(0)) / first.std(0), atol=1e-5)
    assert torch.equal(features[:, 2:, [0, 1, 2, 5]], encode(mixed).features(mixed))


def test_a_regression_target_is_linear_and_only_absurd_values_are_clipped(mixed):
    y = np.random.default_rng(0).lognormal(size=200)
    encoding = encode(mixed, y)
    back = encoding.rows(mixed, y).target * encoding.target_scale + encoding.target_center
    np.testing.assert_allclose(back, y, atol=1e-5)
    assert encoding.notices == []
    y[0] = 1e12
    clipped = encode(mixed, y, target_name="price")
    assert clipped.target_scale < 10 and "'price'" in clipped.notices[0]


@pytest.mark.parametrize(
    "y, problem, noticed",
    [
        (["a", "b", "c"], "classification", False),
        ([0.0, 1.0] * 9, "classification", False),
        ([1, 2, 3] * 9, "classification", True),
        (list(range(20)) * 2, "regression", True),
        (range(200), "regression", False),
        ([0.5, 1.5, 2.5], "regression", False),
        (pd.Categorical(range(50)), "classification", False),
    ],
)
def test_guess_problem(y, problem, noticed):
    guess, notice = guess_problem(pd.Series(y))
    assert (guess, notice is not None) == (problem, noticed)


@pytest.mark.parametrize("classifies", [True, False])
def test_a_leak_is_told_from_a_good_predictor(classifies):
    rng = np.random.default_rng(0)
    score = np.sort(rng.normal(size=500))
    y = score > 0 if classifies else score
    frame = pd.DataFrame(
        {
            "leak": np.exp(score),
            "good": score + rng.normal(0, 0.2, 500),
            "name": [f"n{i}" for i in range(500)],
            "coarse": np.where(score > 0.3, "high", "low"),
        }
    )
    kinds = {"leak": "numeric", "good": "numeric", "name": "categorical", "coarse": "categorical"}
    assert [notice.split("'")[1] for notice in leak_notices(frame, kinds, y, classifies)] == ["leak"]
    assert leak_notices(frame[::25], kinds, y[::25], classifies) == []
