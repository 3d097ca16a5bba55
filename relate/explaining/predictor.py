"""Predictor: the one wrapper through which explainers and reports see any model."""

import copy
import dataclasses
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from torch import Tensor

from relate.data.given import GivenTable
from relate.data.schema import Schema
from relate.errors import RelateError, listing
from relate.explaining import containers, offsets, sources
from relate.explaining.agreement import SINGLE, check_agreement, probabilities_of
from relate.explaining.libraries import Part, first_line, packages_of, take_apart
from relate.explaining.mixing import blend_arrays, blend_frames
from relate.explaining.signature import Layout
from relate.interfaces.model_library import Call, ModelCalls
from relate.model.network import Network
from relate.results.graph import Graph
from relate.stats.logits import centre_logits

SCALES = ("log-odds", "probability", "raw", "margin")
#: The most rows in one call of the model. More spread a call's overhead, and take more memory.
BATCH_ROWS = 16_384
_ORDERINGS = {
    "relevance": "the ranking score",
    "risk": "the risk score",
    "survival time": "the survival score",
}


class _Limits(NamedTuple):
    """How much a usual model evaluates in a few seconds. More gives smaller errors, and a longer wait."""

    rows: float
    #: Rows times columns, which binds on a wide table.
    cells: float
    #: The same for a relate model, whose network does far more work on each cell.
    network_cells: float


_ALONE = _Limits(rows=2e6, cells=2e8, network_cells=8e6)
_SHARED = _Limits(rows=1e6, cells=1e8, network_cells=6e6)


class Predictor:
    """Any model, as a function from rows to the output that is explained. The model is never changed.

    Parameters
    ----------
    model : object
        A fitted relate model, a model of a library that has a `ModelLibrary` plugin, or a callable.
        A `ConceptModel` or a `GraphHead` is a function of its concepts: ``frame`` turns its inputs
        into a table of those.
    X : DataFrame, array, tensor or sparse matrix
        Some rows. They name the columns, and a callable gets its rows in the same type. On up to 32
        of them, what is explained is checked against the model's own prediction.
    output : class label or int, optional
        The class or output to explain. By default the second of two classes, each row's predicted
        class among more, and each row's largest among several outputs.
    scale : {"log-odds", "probability", "raw", "margin"}, optional
        By default log-odds for a classifier (centred logits for more than two classes). Any other
        model's output is taken as it is, and "raw" asks the same for a classifier, or for a module with
        its final sigmoid or softmax. "margin" is the output before a link, such as the logarithm of a
        Poisson model's prediction, or an isolation forest's mean path length.

    Attributes
    ----------
    model : object
        The model as it was given.
    steps, final : list, object
        A pipeline's transformers, and the model at its end; otherwise no steps, and the model.
    columnwise : bool
        Whether each column that ``final`` takes is made from one of ``names``, in order.
    names : tuple of str
        The columns that the model takes: the players.
    description : str
        The kind of model, in a few words.
    classes : tuple
        A classifier's labels; empty for any other model.
    output : str
        What is explained, in words.
    scale : str
        The scale that was asked for, or chosen.
    network, schema, graph
        A relate model's module, layout and graph; None for any other model.
    """

    #: The linear map from logits to the scale "log-odds", for an explainer that reads a model's weights.
    centre_logits = staticmethod(centre_logits)
    _source: ModelCalls

    def __init__(self, model: Any, X: Any, *, output: Any = None, scale: str | None = None) -> None:
        self.model = model
        self._over_concepts = issubclass(type(model), sources.HasConcepts)
        if self._over_concepts:
            model = model._concept_head()
            X = model.encoding_.undecided()
        given = GivenTable.of(X)
        offered = list(given.frame.columns) if containers.is_named(given.original) else []
        parts, wrappers = take_apart(model, offered)
        if parts[0].facts.refusal:
            raise RelateError(parts[0].facts.refusal)
        last = parts[-1]
        self._remarks = [note for facts in (*wrappers, last.facts) for note in facts.notes]
        self.steps, self.final = [part.model for part in parts[:-1]], last.model
        self._whole, self._library = model, last.library
        if self._library is None and not (sources.is_ours(self.final) or callable(self.final)):
            raise RelateError(
                f"A {type(self.final).__name__} is not a model that an installed plugin can call; "
                "pass a fitted estimator, a module or a function."
            )
        self._layout = Layout(parts[0].model, parts[0].facts, given)
        self.names = tuple(self._layout.names)
        self.description = type(self.model).__name__ if self._over_concepts else _describe(last)
        if self.steps:
            self.description = f"a pipeline that ends in {self.description}"
        self._encode = sources.encoder_of(self.final.encoding_) if sources.is_ours(self.final) else None
        self._width: int | None = None
        self._clipped: set[float] = set()
        raw = self._probe(given)
        self._decides = self._source.decides or any(facts.decides for facts in wrappers)
        self._looks_like_probabilities = sources.are_probabilities(raw)
        self.classes: tuple[Any, ...] = ()
        if self._source.gives != "values" and not self._several_labels:
            count, labels = max(raw.shape[1], 2), self._source.classes
            self.classes = tuple(range(count) if labels is None else pd.Index(labels).tolist())
            if len(self.classes) != count:
                raise RelateError(
                    f"The model has {len(self.classes)} classes but gives {self._width} scores for a row; "
                    "pass a function that returns the score to explain."
                )
        self.network: Network | None = None
        self.schema: Schema | None = None
        self.graph: Graph | None = None
        # Behind other steps a relate model's nodes are no longer the user's columns: it is a black box.
        self.columnwise = all(part.facts.columnwise for part in parts[:-1])
        if (
            self.columnwise
            and sources.is_ours(self.final)
            and len(self.final.network_.schema) == len(self.names)
        ):
            self.network, self.schema = self.final.network_, self.final.network_.schema
            self.graph = self.final.graph_
            if self.graph is not None and tuple(self.graph.names) != self.names:
                self.graph = dataclasses.replace(self.graph, names=self.names)
        self._choose(output, scale)

    def __repr__(self) -> str:
        return f"Predictor({self.description}: {self.output})"

    @property
    def classifies(self) -> bool:
        return bool(self.classes)

    @property
    def has_probabilities(self) -> bool:
        return self.classifies and self._source.gives in ("logits", "probabilities")

    @property
    def _output_labels(self) -> tuple[Any, ...]:
        """What ``output`` may name: the classes, or else the outputs' positions."""
        return self.classes or tuple(range(self._width or 1))

    @property
    def _several_labels(self) -> bool:
        return self._source.separate and self._source.classes is None

    @property
    def _mixes_targets(self) -> bool:
        """Whether it has several targets, none was chosen, and so rows are explained on different ones."""
        # The several values of a function, or of an object that a plugin only adopts, may be classes' scores.
        is_estimator = self._library is not None and self._library.package in packages_of(self.final)
        several_values = (
            self._source.gives == "values" and is_estimator and not self._looks_like_probabilities
        )
        return self._position is None and (several_values or self._several_labels)

    @property
    def notes(self) -> list[str]:
        """What a reader should know about the outputs that have been computed so far."""
        source = self._source
        notes = [*self._remarks, *(source.notes if self.scale != "raw" or source.gives == "values" else ())]
        if self._mixes_targets:
            notes.append(
                f"The model predicts {self._width} targets, and each row is explained on the one that is "
                "largest for it; output= picks one for all rows."
            )
        if source.link and self.scale != "margin":
            notes.append(
                f"The model predicts through {'an' if source.link[0] in 'aeiouAEIOU' else 'a'} {source.link} "
                "link, so effects that only add up before it "
                f"{'multiply, and ' if source.link == 'log' else ''}seem to interact in its predictions; "
                f"scale='margin' explains {source.margin_meaning or 'the output before the link'}."
            )
        if self._scale_asked == "margin" and source.gives == "values" and not source.link:
            notes.append("The model has no link that relate knows of, so its margin is its output.")
        if self._clipped and self.scale == "log-odds":
            notes.append(
                f"Probabilities at or near 0 were raised to {source.floor:g} before taking log-odds, "
                "which can itself look like interaction; scale='probability' avoids that."
            )
        squashed = self._looks_like_probabilities or source.raw is not None
        if self.scale == "probability" or (self.scale == "raw" and squashed):
            notes.append(
                "The output is a probability, on which even a logistic regression seems to interact."
            )
        return notes

    def budget(self, *, shared: bool = False) -> float:
        """How many rows it evaluates in a few seconds; fewer if other methods wait, as in a report.

        Every default budget of model calls starts here. They are counted, not timed, so that results repeat.
        """
        limits = _SHARED if shared else _ALONE
        cells = limits.cells if self.network is None else limits.network_cells
        return min(limits.rows, cells / len(self.names))

    def replace(self, *, output: Any = None, scale: str | None = None) -> Self:
        """The same model, with another output or scale explained."""
        changed = copy.copy(self)
        changed._choose(self._asked if output is None else output, scale or self._scale_asked)
        return changed

    def _at_zero_offset(self) -> Self:
        """The same model, known to have been fitted with an offset."""
        changed = copy.copy(self)
        changed._source = offsets.at_zero_offset(self._source, self.description, self._width or 1)
        return changed.replace()

    def _with_class_names(self, names: Sequence[Any]) -> Self:
        """The same classifier, with these names for its classes, in their order."""
        changed = copy.copy(self)
        changed.classes = tuple(names)
        return changed.replace()

    def frame(self, X: Any, what: str = "table") -> pd.DataFrame:
        """A table as a DataFrame whose columns are ``names``. ``what`` names it in errors."""
        original = GivenTable.of(X).original
        if self._over_concepts and not self.final.encoding_.is_table(original):
            X = self.model._concept_table(original)
        return self._layout.frame(X, what)

    def transform(self, X: Any) -> Any:
        """Rows as ``final`` takes them."""
        return self._transform(self._table(X))

    def outputs(self, X: Any) -> np.ndarray:
        """Every output on the explained scale, ``[rows, outputs]``. A classifier has one for each class."""
        return self._rescale(self._raw_batches(X, self._call))

    def chosen(self, X: Any) -> np.ndarray:
        """For each row, the position in ``outputs`` of the output that is explained."""
        if self._position is None:
            return self.outputs(X).argmax(1)
        return np.full(len(self._table(X)), self._position)

    def explained(self, X: Any) -> np.ndarray:
        """The explained output of each row."""
        outputs = self.outputs(X)
        return outputs.max(1) if self._position is None else outputs[:, self._position]

    def predict(self, X: Any) -> np.ndarray:
        """A classifier's labels, or any other model's values: ``[rows]``, or ``[rows, outputs]``."""
        if self._decides:
            labels = [self._whole.predict(self._layout.native(part)) for part in self._batches(X)]
            own = pd.Index(range(len(self.classes)) if self._source.classes is None else self._source.classes)
            positions = [own.get_loc(label) for label in np.concatenate(labels).ravel()]
            return pd.Index(self.classes).to_numpy()[positions]
        raw = self._raw_batches(X, self._source.call)
        if self._several_labels:
            return (raw > (0.5 if self._source.gives == "probabilities" else 0)).astype(int)
        if not self.classifies:
            return raw[:, 0] if raw.shape[1] == 1 else raw
        return pd.Index(self.classes).to_numpy()[sources.two_sided(raw).argmax(1)]

    def predict_proba(self, X: Any) -> np.ndarray:
        """``[rows, classes]``, where ``has_probabilities``."""
        return self.replace(scale="probability").outputs(X)

    def features(self, X: Any) -> Tensor:
        """Rows as a relate model's ``network`` takes them, ``[rows, nodes, width]``."""
        if self.network is None or self._encode is None:
            raise RelateError(f"Only a relate model has encoded features, and this is {self.description}.")
        return self._encode(self.transform(X)).to(self.network.adjacency)

    def rescale(self, outputs: Tensor) -> Tensor:
        """The outputs of ``network`` on the explained scale. Affine, unless that is "probability"."""
        outputs = outputs.cpu().double()
        if not self.classifies:
            return outputs * self.final.encoding_.target_scale + self.final.encoding_.target_center
        if self.scale == "log-odds":
            return centre_logits(outputs)
        return outputs.softmax(-1) if self.scale == "probability" else outputs

    def mixer(self, rows: Any, background: Any) -> Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]:
        """A function that evaluates rows with some of their cells taken from background rows.

        It is called as ``mixer(row, other, present)``. ``row`` and ``other`` are positions in
        ``rows`` and ``background``, both ``[couples]``. ``present`` is ``[couples or 1, masks, p]``,
        true where the row keeps its own cell. It returns ``[couples, masks]``: the output that is
        explained for the unmixed row, from one call of the model.
        """
        rows, background = self._table(rows), self._table(background, "background")
        chosen = self.chosen(rows)
        if self.network is None:
            blend = blend_frames(rows, background, keep_dtypes=self._layout.form == "frame")

            def evaluate(rows: pd.DataFrame | np.ndarray) -> np.ndarray:
                return self._raw(rows, self._call)

        else:
            blend = blend_arrays(self.features(rows).cpu().numpy(), self.features(background).cpu().numpy())
            call = sources.network_source(self.final, torch.from_numpy).call

            def evaluate(rows: pd.DataFrame | np.ndarray) -> np.ndarray:
                return self._checked(call(rows), len(rows))

        def mixer(row: np.ndarray, other: np.ndarray, present: np.ndarray) -> np.ndarray:
            outputs = self._rescale(evaluate(blend(row, other, present)))
            return outputs.reshape(len(row), present.shape[1], -1)[np.arange(len(row)), :, chosen[row]]

        return mixer

    def _table(self, X: Any, what: str = "table") -> pd.DataFrame:
        """As ``frame``, but a table that is already in that form is passed on as it is."""
        ready = isinstance(X, pd.DataFrame) and len(X) and tuple(X.columns) == self.names
        return X if ready and not self._over_concepts else self.frame(X, what)

    def _probe(self, given: GivenTable) -> np.ndarray:
        """Learns how to call the model, and checks that on a few rows. Returns their raw outputs."""
        X, table = given.original, self.frame(given)
        positions = containers.probe_positions(X, len(table))
        rows = table.iloc[positions]
        try:
            raw = self._first_call(rows)
        except RelateError:
            raise
        except Exception as error:
            if self._library is None:  # a function's own error says most
                raise
            raise RelateError(
                f"The table's rows were refused by {self.description} ({first_line(error)}); "
                "give them in the form that it was fitted on."
            ) from error
        self._width = raw.shape[1]
        margin = None if self._source.margin is None else self._raw(rows, self._source.margin)
        hint = ""
        if sparse.issparse(X) and X.nnz > X.count_nonzero():
            hint = "The matrix stores some zeros, which relate cannot tell from absent cells. "
        # A relate model computes in single precision, which its outputs hide once they are scaled.
        calls = dataclasses.replace(self._source, precision=SINGLE) if self._encode else self._source
        check_agreement(calls, raw, margin, lambda: self._own_prediction(X, positions, rows), hint)
        return raw

    def _first_call(self, rows: pd.DataFrame) -> np.ndarray:
        def attempt() -> np.ndarray:
            if self._encode is not None:
                self._source = sources.network_source(self.final, self._encode)
            elif self._library is not None:
                self._source = self._library.calls(self.final, self._transform(rows))
            else:
                self._source = ModelCalls(self.final, self.final)
            return self._raw(rows, self._source.call)

        try:
            return attempt()
        except Exception as error:
            if self._layout.form != "frame" or self._layout.maker is None:
                raise
            # A model that was written for pandas may still be shown another library's frame.
            self._layout.maker = None
            try:
                return attempt()
            except Exception:
                raise error from None

    def _own_prediction(self, X: Any, positions: np.ndarray, rows: pd.DataFrame) -> Any:
        """The model's public answer for the user's own rows, or for ours if it takes no table like theirs."""
        public = self._source.public

        def ask(table: Any) -> Any:
            if isinstance(public, str):
                return getattr(self._whole, public)(table)
            return public(self._through_steps(table))

        own, native = self._layout.own_rows(X, positions), self._layout.native(rows)
        if own is None:
            return ask(native)
        try:
            if type(own) is type(native):
                return ask(own)
            with warnings.catch_warnings(action="ignore"):  # that the table has names, or has none
                return ask(own)
        except Exception:
            return ask(native)

    @property
    def _call(self) -> Call:
        """From rows as ``final`` takes them to the numbers from which the explained scale is made."""
        special = {"margin": self._source.margin, "raw": self._source.raw}.get(self.scale)
        return special or self._source.call

    def _choose(self, output: Any, scale: str | None) -> None:
        if scale is not None and scale not in SCALES:
            raise RelateError(f"The scale must be one of {listing(SCALES)}, not {scale!r}.")
        gives = self._source.gives
        if (scale == "probability" and gives not in ("logits", "probabilities")) or (
            scale == "log-odds" and gives == "values"
        ):
            raise RelateError(
                f"The scale {scale!r} needs class probabilities, and {self.description} is not known to "
                "give any; leave scale out to explain its output as it is."
            )
        self._scale_asked = scale
        if scale == "margin" and self._source.margin is None:
            scale = None
        self.scale = scale or ("raw" if gives == "values" else "log-odds")
        self._asked = output
        labels = self._output_labels
        self._position: int | None = None
        if output is None:
            if len(labels) == 1 or (len(self.classes) == 2):
                self._position = len(labels) - 1
        elif np.ndim(output) == 0 and output in labels:
            self._position = labels.index(output)
        elif (
            isinstance(output, int | np.integer) and 0 <= output < len(labels) and isinstance(labels[0], str)
        ):
            self._position = int(output)
        else:
            raise RelateError(f"The model has no output {output!r}; choose one of {listing(labels)}.")
        self.output = self._in_words(None if self._position is None else labels[self._position])

    def _in_words(self, label: Any) -> str:
        source = self._source
        if source.gives == "values":
            target = getattr(self.final, "target_name_", None)
            words = source.meaning or _ORDERINGS.get(source.orders_by)
            words = words or (f"predicted {target}" if target else "the model's output")
            if self._width != 1:
                words = "each row's largest output" if label is None else f"output {label}"
            if self.scale == "margin":
                return source.margin_meaning or f"{words} before its {source.link} link"
            return words
        if self.scale == "probability":
            measure = "probability"
        elif source.gives == "scores":
            measure = source.meaning or "decision function"
        elif self.scale == "raw":
            measure = "raw output"
        else:
            measure = "log-odds" if len(self.classes) == 2 or source.separate else "centred logit"
        if self._several_labels:
            return f"{measure} of " + ("each row's likeliest label" if label is None else f"label {label}")
        group = "class" if source.supervised else "cluster"
        return f"{measure} of " + (f"each row's predicted {group}" if label is None else f"{group} {label!r}")

    def _transform(self, rows: pd.DataFrame | np.ndarray) -> Any:
        return self._through_steps(self._layout.native(rows))

    def _through_steps(self, rows: Any) -> Any:
        for step in self.steps:
            rows = step.transform(rows)
        return rows

    def _raw(self, rows: pd.DataFrame | np.ndarray, call: Call) -> np.ndarray:
        return self._checked(call(self._transform(rows)), len(rows))

    def _batches(self, X: Any) -> list[pd.DataFrame]:
        frame = self._table(X)
        return [frame.iloc[at : at + BATCH_ROWS] for at in range(0, len(frame), BATCH_ROWS)]

    def _raw_batches(self, X: Any, call: Call) -> np.ndarray:
        return np.vstack([self._raw(part, call) for part in self._batches(X)])

    def _checked(self, outputs: Any, count: int) -> np.ndarray:
        raw = sources.as_array(outputs)
        width = raw.shape[1] if raw.ndim == 2 else 1
        if raw.ndim not in (1, 2) or len(raw) != count or not width or width != (self._width or width):
            raise RelateError(
                f"The model returned shape {list(raw.shape)} for {count} rows; "
                f"it must return [{count}] or [{count}, {self._width or 'outputs'}]."
            )
        if not np.isfinite(raw).all():
            raise RelateError(
                "The model returned NaN or infinity for some rows; it must give a number for every row, "
                "also where cells are missing or are taken from other rows."
            )
        return raw.reshape(count, width)

    def _rescale(self, raw: np.ndarray) -> np.ndarray:
        source = self._source
        if source.gives == "values":
            return raw
        if self.scale == "raw" and source.raw is not None:
            return np.hstack([1 - raw, raw]) if raw.shape[1] == 1 else raw
        if source.gives == "probabilities":
            if self.scale != "log-odds":
                return raw
            sides = np.stack([raw, 1 - raw]) if source.separate else raw
            if sides.min() < source.floor:
                self._clipped.add(source.floor)
            logs = np.log(np.maximum(sides, source.floor))
            raw = logs[0] - logs[1] if source.separate else logs
        if self.scale == "probability":
            return probabilities_of(source, raw)
        if raw.shape[1] > 1 and (self.scale == "raw" or source.separate):
            return raw
        return centre_logits(raw)


def _describe(part: Part) -> str:
    if part.facts.description:
        return part.facts.description
    if hasattr(part.model, "__name__"):
        return f"the function {part.model.__name__}"
    return type(part.model).__name__
