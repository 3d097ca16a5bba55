import numpy as np
import pandas as pd
import pytest
import torch
from scipy.signal import lfilter
from sklearn.neighbors import KNeighborsRegressor

import relate
from relate import RelateError, RelateWarning
from relate.cli.dataset import Dataset
from relate.data.row_dependence import RowDependence, find_row_dependence, places_in_time, rows_also_in
from relate.inference.leads import lead
from relate.reporting.analysis.standing import CLEAR_LEAD
from relate.training.preparation import prepare
from relate.training.stability import Refit
from relate.training.steps import Schedule


def series(rows, memory, seed=0, columns="abcdy"):
    noise = np.random.default_rng(seed).standard_normal((rows, len(columns)))
    return pd.DataFrame(lfilter([1], [1, -memory], noise, axis=0), columns=list(columns))


def tripled(table):
    return pd.concat([table] * 3).sample(frac=1, random_state=0)


def categories(rows, seed=0):
    """A chain of rare and common categories, one of which is a copy: most rows occur many times."""
    rng = np.random.default_rng(seed)
    flips = rng.random((rows, 7)) < [0.5, 0.3, 0.05, 0, 0.2, 0.02, 0.4]
    return pd.DataFrame(np.where(flips.cumsum(1) % 2, "yes", "no"), columns=list("abcdefg"))


def prepared(table, **settings):
    X, y = table.drop(columns="y"), table["y"]
    settings = {"columns": {}, **settings}
    return prepare(X, y, validation_fraction=0.15, device=torch.device("cpu"), seed=0, **settings)


@pytest.mark.parametrize(
    "repeat",
    [
        tripled,
        lambda table: table.loc[table.index.repeat(3)],
        lambda table: table.sample(frac=1, replace=True, random_state=0),
        lambda table: tripled(table.assign(a=table["a"] > 0, b=table["b"].where(table["b"] > 0))),
        lambda table: tripled(table.assign(a=list(table.to_numpy()))),
    ],
)
def test_copies_are_found_and_are_no_series(repeat):
    table = repeat(series(100, 0))
    found = find_row_dependence(table)
    assert found.repeats.tolist() == pd.factorize(table.index)[0].tolist()
    assert found.order is None and "repeat another" in found.notices[0]


@pytest.mark.parametrize("seed", range(3))
def test_chance_repeats_and_sorting_are_left_alone(seed):
    rng = np.random.default_rng(seed)
    numbers = series(1000, 0, seed).eval("b = a + 0.5 * b").eval("c = a ** 2").eval("d = sin(3 * a)")
    classes = numbers.assign(k=rng.integers(4, size=1000)).eval("a = a + 3 * k").eval("b = b - 3 * k")
    whole = series(1000, 0, seed).cumsum(axis=1).mul(8).round()
    tables = {
        "categories": categories(3000, seed),
        "dummies": pd.get_dummies(categories(3000, seed)),
        "birthdays": pd.DataFrame(rng.integers(300, size=(4000, 2))),
        "all zeros": numbers.mul(rng.random(1000) < 0.7, axis=0),
        "sorted by a number": numbers.sort_values("a"),
        "sorted by a class": classes.sort_values("k"),
        "sorted by an absent class": classes.sort_values("k").drop(columns="k"),
        "sorted by every category": categories(3000, seed).sort_values(list("abcdefg")),
        "sorted by two numbers": whole.sort_values(["a", "c"]),
    }
    assert [name for name, table in tables.items() if find_row_dependence(table).notices] == []


@pytest.mark.parametrize("memory", [0.6, 0.95, 1])
def test_series_are_found_in_numbers_categories_panels_and_by_a_date(memory):
    table = series(600, memory)
    panel = table.assign(shop=np.arange(600) // 100, day=np.arange(600) % 100)
    for ordered in (table, panel, table.diff(5).gt(0).map(str) if memory == 1 else table.gt(0).map(str)):
        assert find_row_dependence(ordered).order.tolist() == list(range(600))
    shuffled = table.assign(day=pd.date_range("2020", periods=600)).sample(frac=1, random_state=0)
    found = find_row_dependence(shuffled)
    assert found.order.tolist() == shuffled.index.tolist() and "'day'" in found.notices[0]


def test_time_is_read_from_numbers_dates_and_ordered_categories():
    months = pd.Categorical(["May", "Jan", "Mar"], ["Jan", "Mar", "May"], ordered=True)
    dates = pd.to_datetime(["2021-01-02", "2019-12-31", "2020-03-01"])
    for values in ([10, 2, 3], ["10", "2", "3"], dates, dates.date, dates.strftime("%d %b %Y"), months):
        assert places_in_time(pd.Series(values, name="when")).tolist() == [2, 0, 1]
    for values, cause in (([1, None], "no time"), ([1, 1], "same time"), (["soon", "late"], "'when'")):
        with pytest.raises(RelateError, match=cause):
            places_in_time(pd.Series(values, name="when"))


def test_no_split_parts_repeats_even_behind_an_identifier():
    table = tripled(series(100, 0)).reset_index(drop=True).assign(id=np.arange(300))
    with pytest.warns(RelateWarning) as caught:
        data = prepared(table)
    assert any("200 of 300 repeat" in str(warning.message) for warning in caught)
    values = table["a"].to_numpy()
    refit = Refit(
        relate.interfaces.registry.resolve("structure", "dgap"), None, data.rows, 0.15, Schedule(), 0
    )
    aside = Dataset(table.drop(columns="y"), table["y"], "regression").set_aside(0, [7]).aside
    splits = [
        [rows.frame()["a"] for rows in (data.fitting, data.validation)],
        [data.fitting.subset(fold).frame()["a"] for fold in data.fitting.folds(5)],
        [values[part] for number in (0, 1) for part in refit.positions(number)],
        [values[aside], values[~aside]],
    ]
    for parts in splits:
        assert sum(len(set(part)) for part in parts) == sum(map(len, parts)) / 3 >= 85


def test_a_named_time_gives_blocks_and_is_no_feature():
    table = series(200, 0).assign(When=np.random.default_rng(0).permutation(200))
    data = prepared(table, time="when")
    assert data.rows.schema.names == list("abcd") and data.rows.order.tolist() == table["When"].tolist()
    folds = [data.rows.order[fold].sort().values.tolist() for fold in data.rows.folds(4)]
    assert folds == np.arange(200).reshape(4, 50).tolist()
    assert (data.validation.order // 10).unique(return_counts=True)[1].tolist() == [10] * 3
    for fold in RowDependence(900, order=np.arange(900)).folds(6, scattered=True):
        assert np.unique(fold // 30, return_counts=True)[1].tolist() == [30] * 5 and np.ptp(fold) > 150
    first = prepared(table[["When", *"abcdy"]], time="When", columns={"drop": 1})
    assert first.rows.schema.names == list("bcd")
    with pytest.warns(RelateWarning, match="last fifth"):
        dataset = Dataset(table.drop(columns="y"), table["y"], "regression", time="When").set_aside(0, [])
    assert dataset.aside.equals(table["When"] >= 160)
    with pytest.raises(RelateError, match="no column 'date' to order the rows by"):
        relate.learn_graph(table, time="date")


@pytest.mark.parametrize("seed", range(10))
def test_a_class_within_one_block_stays_among_the_fitting_rows(seed):
    labels = np.repeat([0, 1, 2, 1, 3, 0], [52, 41, 3, 50, 2, 52])
    kept, aside = RowDependence(200, order=np.arange(200)).split(0.3, labels=labels, seed=seed)
    assert set(labels[kept]) == {0, 1, 2, 3} and len(aside) > 0


@pytest.mark.parametrize("memory", [0.95, 1])
def test_an_unrelated_series_seldom_leads_and_a_related_one_does(memory):
    in_time, false, true = RowDependence(200, order=np.arange(200)), [], []
    for seed in range(200):
        y, other = series(200, memory, seed, "ab").to_numpy().T + 2 / (1.25 - memory)
        false.append(lead(y, other, np.zeros(200), ["rmse"], in_time))
        true.append(lead(y, y + (other - other.mean()) / 2, np.zeros(200), ["rmse"], in_time))
    assert np.mean(np.array(false) >= CLEAR_LEAD) <= 0.05 and np.mean(np.array(true) >= CLEAR_LEAD) > 0.9


def test_repeats_add_nothing_to_a_lead():
    y, noise = series(50, 0, columns="ab").to_numpy().T
    once = lead(y, y + noise, 0 * y, ["rmse"], RowDependence(50))
    gains = y**2 - noise**2
    assert once == pytest.approx(gains.mean() / gains.std(ddof=1) * 50**0.5)
    rows = np.arange(150) % 50
    assert lead(y[rows], (y + noise)[rows], 0 * rows, ["rmse"], RowDependence(150, rows)) == pytest.approx(
        once
    )


def test_the_report_says_when_held_out_rows_are_copies_of_training_rows():
    table = tripled(series(60, 0))
    X, y = table.drop(columns="y"), table["y"]
    model = KNeighborsRegressor(1).fit(X[:140], y[:140])
    graph = relate.learn_graph(series(60, 0).drop(columns="y"), "screen")
    report = relate.report(
        model, X[140:], y[140:], held_out=True, train=(X[:140], y[:140]), graph=graph, methods=[]
    )
    copies = X.index[140:].isin(X.index[:140]).sum()
    assert any(f"{copies} of the 40 held-out rows are copies" in line for line in report.findings)
    assert not rows_also_in(categories(200), categories(2000, 1)).any()
