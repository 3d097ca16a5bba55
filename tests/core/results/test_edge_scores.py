import copy

import numpy as np
import pandas as pd
import pytest

from relate import EdgeScores, RelateError

ABOUT = {"method": "mine", "quantity": "interaction"}


@pytest.mark.parametrize("seed", range(6))
def test_local_values_survive_being_stored_by_pair(seed):
    rng = np.random.default_rng(seed)
    local = rng.normal(size=(3, 5, 5)) * (rng.random((5, 5)) < 0.5)
    if seed % 2:
        local[:, 0, 4] = local[:, 4, 0] = np.nan
    scores = EdgeScores("abcde", local, rows=["r", "s", "t"], **ABOUT)
    np.testing.assert_array_equal(scores.local, local)
    sizes = np.abs(local).mean(0)
    np.testing.assert_allclose(scores.matrix(), sizes)
    pairs = scores.pairs()
    assert len(pairs) == 10 - seed % 2 and pairs["score"].is_monotonic_decreasing
    source, target, score = pairs.iloc[0]
    i, j = "abcde".index(source), "abcde".index(target)
    assert score == pytest.approx(sizes[i, j] + sizes[j, i])
    assert scores.local_pairs().loc["s", (source, target)] == pytest.approx(local[1, i, j] + local[1, j, i])


def test_from_pairs_halves_values_and_keeps_standard_errors():
    scores = EdgeScores.from_pairs("abc", [[0, 2]], [[4], [-2]], local_stderr=[[0.1], [0.3]], **ABOUT)
    assert scores.local[1, 2, 0] == -1 and np.isnan(scores.local[1, 0, 1]) and scores.main_effects() is None
    assert scores.pairs().to_numpy().tolist() == [["a", "c", 3, pytest.approx(0.2)]]
    with pytest.raises(RelateError, match="every pair"):
        scores.to_shap()


def test_contributions_are_given_or_follow_from_a_whole_matrix():
    local = np.array([[[1.0, 2], [0, -4]], [[-3, 0], [0, 1]]])
    scores = EdgeScores("ab", local, rows=["r", "s"], details={"base_values": 7}, **ABOUT)
    assert scores.contributions().to_dict("index") == {"r": {"a": 2, "b": -3}, "s": {"a": -3, "b": 1}}
    assert scores.importance().to_numpy().tolist() == [["a", 2.5, pytest.approx(0.5)], ["b", 2, 1]]
    assert scores.base_values.tolist() == [7, 7]

    some = {"pairs": [[0, 2]], "values": [[4]], "main_effects": [[1, 1, 1]], **ABOUT}
    with pytest.raises(RelateError, match="Shapley values"):
        EdgeScores.from_pairs("abc", **some).contributions()
    given = EdgeScores.from_pairs("abc", contributions=[[1, -5, 2]], base_values=[3], scores=[3.5], **some)
    assert given.importance()["column"].tolist() == ["b", "c", "a"] and given.pairs()["score"][0] == 3.5
    assert given.to_shap(interactions=False).values.tolist() == [[1, -5, 2]]


def test_a_labelled_matrix_is_matched_by_name():
    matrix = pd.DataFrame(np.eye(3, k=1) * [0, 1, 2], index=list("cba"), columns=list("cba"))
    assert EdgeScores("abc", matrix, **ABOUT).pairs().iloc[0].tolist() == ["a", "b", 2]


def test_nothing_changes_the_scores():
    values, details = np.ones((2, 2, 2)), {"base_values": np.zeros(2)}
    scores = EdgeScores("ab", values, details=details, **ABOUT)
    for array in (values, details["base_values"], scores.local, scores.details["base_values"]):
        array += 5
    matrix = scores.matrix()
    matrix.iloc[:] = 9
    with pytest.raises(AttributeError):
        scores.method = "other"
    with pytest.raises(TypeError):
        scores.details["new"] = 1
    twin = copy.deepcopy(scores)
    assert (twin.local == 1).all() and twin.pairs()["score"][0] == 2 and not twin.details["base_values"].any()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: EdgeScores("ab", np.ones((3, 3)), **ABOUT), "shape"),
        (lambda: EdgeScores("aa", np.ones((2, 2)), **ABOUT), "differ"),
        (lambda: EdgeScores("ab", np.full((2, 2), np.inf), **ABOUT), "finite"),
        (lambda: EdgeScores("ab", np.ones((2, 2)), method="m", quantity="cause"), "quantity"),
        (lambda: EdgeScores("ab", np.ones((3, 2, 2)), rows=[0], **ABOUT), "one label for each row"),
        (lambda: EdgeScores.from_pairs("ab", [[1, 0]], [[1]], **ABOUT), "i < j"),
    ],
)
def test_bad_input(make, message):
    with pytest.raises(RelateError, match=message):
        make()
