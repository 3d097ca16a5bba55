"""relate explain."""

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeRegressor

import relate
from relate.cli import explaining, main
from relate.data.reading import layout, spool

lightgbm = pytest.importorskip("lightgbm")


@pytest.fixture(autouse=True)
def in_a_folder_with_small_blocks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(layout, "_CELLS_AT_ONCE", 0)
    monkeypatch.setattr(layout, "_ROWS_AT_ONCE", 49)
    monkeypatch.setattr(spool, "BLOCK_CELLS", 0)
    monkeypatch.setattr(spool, "LEAST_BLOCK_ROWS", 1)


@pytest.fixture
def loans():
    """A table in loans.csv, sorted so that no block has every category, and its model in model.txt."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"debt": rng.normal(size=150).round(3), "home": np.repeat(["=own", "other", "rent"], 50)}
    )
    y = X.debt + 3 * (X.home == "=own")
    X.assign(id=[f"{n:03}" for n in range(150)], y=y).to_csv("loans.csv", index=False)
    X = X.astype({"home": "category"})
    model = lightgbm.LGBMRegressor(
        n_estimators=8, min_child_samples=5, min_data_per_group=5, verbose=-1, n_jobs=1
    ).fit(X, y)
    model.booster_.save_model("model.txt")
    return model, X


def explain(arguments):
    with pytest.raises(SystemExit) as stop:
        main(["explain", *arguments.split()])
    return stop.value.code


def contributions(table):
    return table.filter(like="contribution_").to_numpy()


def test_contributions_are_those_of_the_python_object_in_either_format(loans, capsys):
    model, X = loans
    pd.read_csv("loans.csv", dtype={"id": str}).to_parquet("loans.parquet")
    assert explain("model.txt loans.csv -o out.parquet --keep id") == 0
    assert "The background is 150 of the table's 150 rows" in capsys.readouterr().err
    assert explain("model.txt loans.parquet -o out.csv --keep id") == 0
    for found in (pd.read_parquet("out.parquet"), pd.read_csv("out.csv", dtype={"id": str})):
        assert list(found) == ["row", "id", "base_value", "contribution_debt", "contribution_home"]
        assert found.iloc[[0, -1], :2].values.tolist() == [[1, "000"], [150, "149"]]
        np.testing.assert_allclose(contributions(found), relate.RowExplainer(model, X).contributions(X))
        np.testing.assert_allclose(found.base_value + contributions(found).sum(1), model.predict(X))


def test_a_label_picks_the_class_that_is_explained(loans, capsys):
    _, X = loans
    model = lightgbm.LGBMClassifier(n_estimators=4, verbose=-1, n_jobs=1).fit(X, X.debt > 0)
    model.booster_.save_model("model.txt")
    assert explain("model.txt loans.csv -o second.csv") == 0
    assert explain("model.txt loans.csv -o first.csv --label 0") == 0
    first, second = (contributions(pd.read_csv(f"{name}.csv")) for name in ("first", "second"))
    assert np.abs(second).max() > 0.1
    np.testing.assert_allclose(first, -second)
    assert explain("model.txt loans.csv -o other.csv --label maybe") != 0
    assert "'maybe'" in capsys.readouterr().err


def test_reasons_against_a_background_keep_text_as_text(loans, capsys):
    model, X = loans
    X[60:].to_csv("typical.csv", index=False)
    assert explain("model.txt loans.csv -o out.csv --top 1 --background typical.csv --keep home") == 0
    found, expected = pd.read_csv("out.csv"), relate.RowExplainer(model, X[60:]).reasons(X, top=1)
    assert found.row.tolist() == (expected.row + 1).tolist()
    np.testing.assert_allclose(found.contribution, expected.contribution)
    assert found.iloc[0, :5].tolist() == [1, "'=own", 1, "home", "'=own"]
    assert f"No column raises the output of {150 - len(expected)} rows" in capsys.readouterr().err


def test_blocks_of_unseen_categories_get_the_models_own_output_and_one_note(loans, capsys):
    model, X = loans
    rows = pd.concat([X, X[:100].assign(home="boat")])
    rows.to_csv("new.csv", index=False)
    assert explain("model.txt new.csv -o out.csv") == 0
    found = pd.read_csv("out.csv")
    outputs = model.predict(rows.astype({"home": "category"}))
    np.testing.assert_allclose(found.base_value + contributions(found).sum(1), outputs)
    assert (
        capsys.readouterr().err.count("Column 'home' has 50 cells with categories that the model never") == 1
    )


def test_with_many_classes_the_file_says_which_is_explained(loans):
    X = loans[1]
    model = lightgbm.LGBMClassifier(n_estimators=3, verbose=-1, n_jobs=1).fit(
        X, pd.qcut(X.debt, 3, labels=False)
    )
    model.booster_.save_model("classes.txt")
    assert explain("classes.txt loans.csv -o out.csv") == 0
    found, logits = pd.read_csv("out.csv"), model.predict(X, raw_score=True)
    np.testing.assert_array_equal(found.output, model.predict(X))
    np.testing.assert_allclose(found.base_value + contributions(found).sum(1), logits.max(1) - logits.mean(1))


def test_a_model_without_names_takes_the_columns_that_are_not_kept(loans):
    debt = loans[1][["debt"]]
    model = DecisionTreeRegressor(max_depth=3).fit(debt.to_numpy(), debt.debt)
    joblib.dump(model, "model.joblib")
    debt.assign(row="x").to_csv("debt.csv", index=False)
    assert explain("model.joblib debt.csv -o out.parquet --keep row --run-pickled-code") == 0
    found = pd.read_parquet("out.parquet")
    assert list(found) == ["row", "kept_row", "base_value", "contribution_debt"]
    np.testing.assert_allclose(found.base_value + found.contribution_debt, model.predict(debt.to_numpy()))


def test_a_model_of_relates_own_is_explained(loans):
    X = loans[1]
    model = relate.fit(X.assign(y=X.debt), "y", structure="full", task="linear", max_steps=5, random_state=0)
    model.save("own.relate")
    X[::10].rename(columns=str.upper).to_csv("few.csv", index=False)
    assert explain("own.relate few.csv -o out.csv") == 0
    found = pd.read_csv("out.csv")
    np.testing.assert_allclose(
        found.base_value + contributions(found).sum(1), model.predict(X[::10]), atol=1e-5
    )


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
@pytest.mark.parametrize("trouble", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_a_failure_or_ctrl_c_midway_leaves_the_old_output_whole(loans, tmp_path, monkeypatch, name, trouble):
    (tmp_path / name).write_text("old")
    before, results = set(tmp_path.iterdir()), explaining._results

    def fail_in_the_last_block(explainer, rows, *others):
        if 150 in rows.index:
            raise trouble
        return results(explainer, rows, *others)

    monkeypatch.setattr(explaining, "_results", fail_in_the_last_block)
    assert explain(f"model.txt loans.csv -o {name}") == (2 if isinstance(trouble, OSError) else 130)
    assert (tmp_path / name).read_text() == "old" and set(tmp_path.iterdir()) == before


def test_a_missing_column_or_a_word_among_numbers_is_named(loans, capsys):
    X = loans[1]
    X.to_csv("typical.csv", index=False)
    X.drop(columns="debt").assign(other=1).to_csv("narrow.csv", index=False)
    X.assign(debt=[*X.debt[:-1], "lots"]).to_csv("word.csv", index=False)
    for arguments, message in [
        ("narrow.csv", "lacks 'debt'"),
        ("word.csv", "'debt'"),
        ("word.csv --background typical.csv", "'debt'"),
    ]:
        assert explain(f"model.txt {arguments} -o out.csv") == 2
        assert message in capsys.readouterr().err.splitlines()[-1]
