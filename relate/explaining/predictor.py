"""Predictor: the one wrapper through which explainers and reports see any model."""

import copy
import dataclasses
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from scipy.special import softmax
from torch import Tensor, nn

from relate.data.schema import Schema
from relate.errors import RelateError, listing
from relate.explaining import sources
from relate.explaining.mixing import blend_arrays, blend_frames
from relate.explaining.signature import Layout, is_columnwise
from relate.model.network import Network
from relate.results.graph import Graph

SCALES = ("log-odds", "probability", "raw")
PROBE_ROWS = 32
BATCH_ROWS = 16_384


class Predictor:
    """Any model, as a function from rows to the output that is explained. The model is never changed.

    Parameters
    ----------
    model : object
        A fitted relate model, scikit-learn estimator or pipeline, XGBoost or LightGBM model,
        ``nn.Module`` or callable. A `ConceptModel` or a `GraphHead` is a function of its concepts:
        ``frame`` turns its inputs into a table of those.
    X : DataFrame or array
        Some rows. They name the columns, and a callable gets its rows in the same type.
    output : class label or int, optional
        The class or output to explain. By default the second of two classes, each row's predicted
        class among more, and each row's largest among several outputs.
    scale : {"log-odds", "probability", "raw"}, optional
        By default log-odds for a classifier (centred logits for more than two classes). Any other
        model's output is taken as it is, and "raw" asks the same for a classifier.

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
    network, schema, graph
        A relate model's module, layout and graph; None for any other model.
    """

    def __init__(self, model: Any, X: Any, *, output: Any = None, scale: str | None = None) -> None:
        self.model = model
        self._over_concepts = isinstance(model, sources.HasConcepts) and not isinstance(model, type)
        if self._over_concepts:
            model = model._concept_head()
            X = model.encoding_.undecided()
        sources.check_usable(model)
        self.steps, self.final = sources.unwrap(model)
        sources.check_usable(self.final)
        self._layout = Layout([*self.steps, self.final][0], X)
        self.names = tuple(self._layout.names)
        self.description = _describe(self.steps, self.model if self._over_concepts else self.final)
        probe = self._table(X).iloc[:PROBE_ROWS]
        self._source = sources.source_of(self.final, self.transform(probe))
        self._width: int | None = None
        self._clipped: set[float] = set()
        raw = self._raw(probe)
        self._width = raw.shape[1]
        self._looks_like_probabilities = sources.are_probabilities(raw)
        self.classes: tuple[Any, ...] = ()
        if self._source.gives != "values":
            count, labels = max(self._width, 2), self._source.classes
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
        self.columnwise = all(map(is_columnwise, self.steps))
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
        return self._source.gives in ("logits", "probabilities")

    @property
    def notes(self) -> list[str]:
        """What a reader should know about the outputs that have been computed so far."""
        notes = list(self._source.notes) if self.scale != "raw" else []
        if self._clipped and self.scale == "log-odds":
            notes.append(
                f"Probabilities at or near 0 were raised to {self._source.floor:g} before taking log-odds, "
                "which can itself look like interaction; scale='probability' avoids that."
            )
        if self.scale == "probability" or (self.scale == "raw" and self._looks_like_probabilities):
            notes.append(
                "The output is a probability, on which even a logistic regression seems to interact."
            )
        return notes

    def budget(self, *, shared: bool = False) -> float:
        """How many rows it evaluates in a few seconds; fewer if other methods wait, as in a report.

        They are counted, not timed, so that results repeat.
        """
        most, cells, network_cells = (1e6, 1e8, 6e6) if shared else (2e6, 2e8, 8e6)
        return min(most, (cells if self.network is None else network_cells) / len(self.names))

    def replace(self, *, output: Any = None, scale: str | None = None) -> Self:
        """The same model, with another output or scale explained."""
        changed = copy.copy(self)
        changed._choose(self._asked if output is None else output, scale or self.scale)
        return changed

    def frame(self, X: Any, what: str = "table") -> pd.DataFrame:
        """A table as a DataFrame whose columns are ``names``. ``what`` names it in errors."""
        if self._over_concepts and not self.final.encoding_.is_table(X):
            X = self.model._concept_table(X)
        return self._layout.frame(X, what)

    def transform(self, X: Any) -> Any:
        """Rows as ``final`` takes them."""
        return self._transform(self._table(X))

    def outputs(self, X: Any) -> np.ndarray:
        """Every output on the explained scale, ``[rows, outputs]``. A classifier has one for each class."""
        return self._rescale(self._raw_batches(X))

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
        raw = self._raw_batches(X)
        if not self.classifies:
            return raw[:, 0] if raw.shape[1] == 1 else raw
        return pd.Index(self.classes).to_numpy()[sources.two_sided(raw).argmax(1)]

    def predict_proba(self, X: Any) -> np.ndarray:
        """``[rows, classes]``, where ``has_probabilities``."""
        if self._source.probabilities is not None:
            return sources.as_array(self._source.probabilities(self.transform(X)))
        return self.replace(scale="probability").outputs(X)

    def features(self, X: Any) -> Tensor:
        """Rows as a relate model's ``network`` takes them, ``[rows, nodes, width]``."""
        if self.network is None or self._source.encode is None:
            raise RelateError(f"Only a relate model has encoded features, and this is {self.description}.")
        return self._source.encode(self.transform(X)).to(self.network.adjacency)

    def rescale(self, outputs: Tensor) -> Tensor:
        """The outputs of ``network`` on the explained scale. Affine, unless that is "probability"."""
        outputs = outputs.cpu().double()
        if not self.classifies:
            return outputs * self.final.encoding_.target_scale + self.final.encoding_.target_center
        if self.scale == "log-odds":
            return (outputs - outputs.mean(-1, keepdim=True)) * (2 if len(self.classes) == 2 else 1)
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
            evaluate = self._raw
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

    def _choose(self, output: Any, scale: str | None) -> None:
        if scale is not None and scale not in SCALES:
            raise RelateError(f"The scale must be one of {listing(SCALES)}, not {scale!r}.")
        if (scale == "probability" and not self.has_probabilities) or (
            scale == "log-odds" and not self.classifies
        ):
            raise RelateError(
                f"The scale {scale!r} needs class probabilities, and {self.description} is not known to "
                "give any; leave scale out to explain its output as it is."
            )
        self.scale = scale or ("log-odds" if self.classifies else "raw")
        self._asked = output
        labels = self.classes or tuple(range(self._width or 1))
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
        if not self.classifies:
            if self._width != 1:
                return "each row's largest output" if label is None else f"output {label}"
            target = getattr(self.final, "target_name_", None)
            return f"predicted {target}" if target else "the model's output"
        if self.scale == "probability":
            measure = "probability"
        elif self._source.gives == "margins":
            measure = "decision function"
        elif self.scale == "raw":
            measure = "raw output"
        else:
            measure = "log-odds" if len(self.classes) == 2 else "centred logit"
        return f"{measure} of " + ("each row's predicted class" if label is None else f"class {label!r}")

    def _transform(self, rows: pd.DataFrame | np.ndarray) -> Any:
        rows = self._layout.native(rows)
        for step in self.steps:
            rows = step.transform(rows)
        return rows

    def _raw(self, rows: pd.DataFrame | np.ndarray) -> np.ndarray:
        return self._checked(self._source.call(self._transform(rows)), len(rows))

    def _raw_batches(self, X: Any) -> np.ndarray:
        frame = self._table(X)
        return np.vstack(
            [self._raw(frame.iloc[at : at + BATCH_ROWS]) for at in range(0, len(frame), BATCH_ROWS)]
        )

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
        if not self.classifies:
            return raw
        if self._source.gives == "probabilities":
            if self.scale != "log-odds":
                return raw
            if raw.min() < self._source.floor:
                self._clipped.add(self._source.floor)
            raw = np.log(np.maximum(raw, self._source.floor))
        if self.scale == "probability":
            return softmax(sources.two_sided(raw), axis=1)
        if raw.shape[1] == 1:
            return np.hstack([-raw, raw])
        if self.scale == "raw":
            return raw
        return (raw - raw.mean(1, keepdims=True)) * (2 if raw.shape[1] == 2 else 1)


def _describe(steps: list[Any], final: Any) -> str:
    name = type(final).__name__
    if isinstance(final, nn.Module):
        name = f"the module {name}"
    elif hasattr(final, "__name__"):
        name = f"the function {final.__name__}"
    elif name == "Booster":
        name = f"{sources.library_of(final)}.Booster"
    return f"a pipeline that ends in {name}" if steps else name
