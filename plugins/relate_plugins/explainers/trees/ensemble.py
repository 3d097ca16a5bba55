"""Any library's trees, in one form."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse


class Unserved(Exception):
    """The model has trees, but they cannot give its values. The message says why."""


@dataclass(frozen=True)
class Tree:
    """Arrays over the nodes, of which the first is the root."""

    #: The children; ``left`` is negative at a leaf.
    left: np.ndarray
    right: np.ndarray
    feature: np.ndarray
    #: A number goes left if it is at most this.
    threshold: np.ndarray
    missing_left: np.ndarray
    #: ``[nodes, width]``: what a leaf adds to the sums from ``first_sum`` on.
    values: np.ndarray
    first_sum: int = 0
    #: For each node that splits on categories, the codes that go left, as the bits of 32-bit words.
    categories: Mapping[int, np.ndarray] = field(default_factory=dict)


class Nodes(NamedTuple):
    """The nodes of all the trees, end to end, as the kernel takes them."""

    roots: np.ndarray
    first_sums: np.ndarray
    left: np.ndarray
    right: np.ndarray
    feature: np.ndarray  # a position in `Ensemble.features`
    threshold: np.ndarray
    missing_left: np.ndarray
    values: np.ndarray
    first_word: np.ndarray  # [nodes + 1]: where a node's categories are in `words`; none for a number
    words: np.ndarray


@dataclass(frozen=True)
class Ensemble:
    """Trees whose leaves add up to a model's raw outputs, but for a constant."""

    trees: Sequence[Tree]
    #: From the model's input and some features' positions to ``[rows, features]`` numbers, as the library
    #: compares them: rounded to its precision, with codes for categories and NaN for what is missing.
    cells: Callable[[Any, np.ndarray], np.ndarray]
    #: The factors by which the library may multiply the sums to get a logit, the likeliest first.
    gains: tuple[float, ...] = (1.0,)
    #: The type in which the library adds up the leaves.
    precision: type = np.float64
    #: Whether the sums are probabilities.
    probabilities: bool = False

    @cached_property
    def features(self) -> np.ndarray:
        """The features that some tree splits on; the first, if there is no split."""
        used = np.unique(np.concatenate([tree.feature[tree.left >= 0] for tree in self.trees]))
        return used.astype(np.intp) if len(used) else np.zeros(1, np.intp)

    @cached_property
    def sums(self) -> int:
        return max(tree.first_sum + tree.values.shape[1] for tree in self.trees)

    @cached_property
    def leaves(self) -> int:
        return int((self.nodes.left < 0).sum())

    @cached_property
    def nodes(self) -> Nodes:
        """All the trees in one set of arrays, in which a child's number counts from the first tree's root."""

        def joined(name: str, dtype: type) -> np.ndarray:
            return np.concatenate([getattr(tree, name) for tree in self.trees]).astype(dtype, order="C")

        sizes = np.array([len(tree.left) for tree in self.trees])
        roots = np.cumsum(sizes) - sizes
        root_of_node = roots.repeat(sizes)
        left = joined("left", np.int64)
        first_word, words = self._category_words(roots, len(left))
        return Nodes(
            roots=roots,
            first_sums=np.array([tree.first_sum for tree in self.trees], np.int64),
            left=np.where(left < 0, -1, left + root_of_node),
            right=joined("right", np.int64) + root_of_node,
            feature=np.searchsorted(self.features, joined("feature", np.int64)),
            threshold=joined("threshold", np.float64),
            missing_left=joined("missing_left", np.bool_),
            values=joined("values", np.float64),
            first_word=first_word,
            words=words,
        )

    def _category_words(self, roots: np.ndarray, nodes: int) -> tuple[np.ndarray, np.ndarray]:
        """Every node's set of categories, end to end: node n has ``words[first[n] : first[n + 1]]``."""
        lengths = np.zeros(nodes + 1, np.int64)
        sets = [np.zeros(0)]
        for root, tree in zip(roots, self.trees, strict=True):
            for node, words in sorted(tree.categories.items()):
                lengths[root + node + 1] = len(words)
                sets.append(words)
        return np.cumsum(lengths), np.concatenate(sets).astype(np.uint32)


def as_words(codes: Iterable[int]) -> np.ndarray:
    """A set of codes in the form of ``Tree.categories``: code c is bit c % 32 of word c // 32."""
    word, bit = np.divmod(np.fromiter(codes, np.int64), 32)
    words = np.zeros(word.max(initial=0) + 1, np.int64)
    np.bitwise_or.at(words, word, 1 << bit)
    return words


def padded(at_splits: np.ndarray, leaves: int) -> np.ndarray:
    """An array over the nodes of a tree whose splits come before its leaves, with -1 at the leaves."""
    return np.concatenate([at_splits, np.full(leaves, -1)])


def numbers(inputs: Any, features: np.ndarray, dtype: type, *, absent: float = 0) -> np.ndarray:
    """Some columns of a table, an array or a sparse matrix, whose ``absent`` cells it fills."""
    if isinstance(inputs, pd.DataFrame):
        return inputs.iloc[:, features].to_numpy(dtype, na_value=np.nan, copy=True)
    if not sparse.issparse(inputs):
        return np.asarray(inputs)[:, features].astype(dtype)
    stored = sparse.csr_array(inputs)[:, features].tocoo()
    cells: np.ndarray = np.full(stored.shape, absent, dtype)
    cells[stored.row, stored.col] = stored.data
    return cells


def single_precision_cells(inputs: Any, features: np.ndarray) -> np.ndarray:
    """``Ensemble.cells`` for trees that take every column as it is, in single precision."""
    return numbers(inputs, features, np.float32)


def with_codes(inputs: Any, known: Iterable[Sequence[Any]]) -> Any:
    """A table's categorical columns as positions in the ``known`` lists, one for each; NaN for the rest."""
    if not isinstance(inputs, pd.DataFrame):
        return inputs
    coded, lists = inputs.copy(deep=False), iter(known)
    for at, (_, column) in enumerate(inputs.items()):
        if isinstance(column.dtype, pd.CategoricalDtype):
            codes = column.cat.set_categories(next(lists, column.cat.categories)).cat.codes
            coded.isetitem(at, np.where(codes < 0, np.nan, codes))
    return coded


def comes_from(model: Any, library: str) -> bool:
    """Whether a model's class, or one of its bases, is a library's. The library is not imported."""
    return any(cls.__module__.partition(".")[0] == library for cls in type(model).__mro__)
