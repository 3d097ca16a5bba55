"""The scikit-learn estimators."""

import copy
import functools
import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from relate.data.frames import as_frame
from relate.data.target import read_target
from relate.errors import RelateError, listing
from relate.estimators.graph_use import check_graph
from relate.estimators.saving import save_estimator
from relate.interfaces.plugin import Plugin
from relate.interfaces.registry import resolve
from relate.interfaces.structure import Edges, Structure
from relate.interfaces.task import Task
from relate.model.fitted import FittedModel, fitted_part
from relate.results.graph import Graph
from relate.runtime.files import PathLike
from relate.stats.logits import centre_logits
from relate.storage.parts import PLUGIN_KINDS
from relate.training.preparation import VALIDATION_FRACTION, check_structure, prepare
from relate.training.run import Run
from relate.training.steps import Schedule

#: Rows at a time. More is faster, and takes more memory.
PREDICTION_BATCH = 1024
#: A batch is padded to a multiple of this many rows. Vector instructions round a ragged tail differently,
#: so without that a row alone would not match itself in a batch.
ROW_ALIGNMENT = 32


class _Estimator(BaseEstimator):
    """

    Parameters
    ----------
    structure, task : str or plugin object
        Where the graph comes from, and what predicts on it. ``relate plugins`` lists the names.
    max_steps : int, optional
        The most gradient steps, over all phases. By default each phase stops by itself.
    batch_size : int
        Rows in a step.
    learning_rate : float
        Adam's rate for the weights.
    validation_fraction : float
        The share of rows, at most 10,000, that is set aside to stop early and to measure edges.
    drop, categorical, numeric : sequence of str
        Columns to leave out, and columns whose kind is not to be guessed.
    time : str, optional
        The column of dates or numbers that gives the rows' order. It is not a feature. The rows
        are then a series, and are split in blocks of time.
    stability : int
        Learn the graph this many more times, each on half of the rows; see ``Graph.stability``.
    n_jobs : int, optional
        How many processes those refits run on, as in scikit-learn. It does not change the result.
    checkpoint : str or Path, optional
        A folder that the fit saves its progress to. The same call, repeated, resumes from it.
    device : str
        Where to train. "auto" is a CUDA GPU if there is one. The fitted model is on the CPU.
    random_state : int, optional
        The same seed, data, machine and thread count give the same model.
    progress : bool or "auto"
        Show a progress bar on stderr; "auto" does in a terminal or a notebook.

    Attributes
    ----------
    graph_ : Graph
        The graph that was learned, on which the model predicts.
    history_ : DataFrame
        The losses and the number of edges at each check during training.
    notices_ : list of str
        What was left out or guessed. Each was also a ``RelateWarning``.
    seed_ : int
        The seed that was used, also when ``random_state`` was None.
    """

    network_, encoding_, graph_ = fitted_part("network"), fitted_part("encoding"), fitted_part("graph")
    history_, notices_, seed_ = fitted_part("history"), fitted_part("notices"), fitted_part("seed")
    classes_, target_name_ = fitted_part("classes"), fitted_part("target_name")

    def __init__(
        self,
        structure: str | Structure = "dgap",
        task: str | Task = "gat",
        *,
        max_steps: int | None = None,
        batch_size: int = 256,
        learning_rate: float = 0.005,
        validation_fraction: float = VALIDATION_FRACTION,
        drop: Sequence[str] = (),
        categorical: Sequence[str] = (),
        numeric: Sequence[str] = (),
        time: str | None = None,
        stability: int = 0,
        n_jobs: int | None = None,
        checkpoint: PathLike | None = None,
        device: str = "auto",
        random_state: int | None = None,
        progress: bool | str = "auto",
    ) -> None:
        self.structure = structure
        self.task = task
        self.max_steps = max_steps
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.validation_fraction = validation_fraction
        self.drop = drop
        self.categorical = categorical
        self.numeric = numeric
        self.time = time
        self.stability = stability
        self.n_jobs = n_jobs
        self.checkpoint = checkpoint
        self.device = device
        self.random_state = random_state
        self.progress = progress

    def fit(
        self, X: Any, y: Any, groups: Any = None, *, interventions: Any = None, sample_weight: Any = None
    ) -> Self:
        """Learn the graph and the predictor together.

        Rows with the same value in ``groups`` stay on one side of the validation split.
        ``interventions`` says which columns an experiment set: for each row a name, a list of names
        or None; or a DataFrame of booleans, with its rows in the same order.
        ``sample_weight`` says how much each row counts in the predictor's loss. Only the weights' ratios
        matter, and 0 leaves a row out. The graph's tests count each row once.
        """
        structure, task = resolve("structure", self.structure), resolve("task", self.task)
        check_structure(structure, task, interventions)
        run = Run(
            structure,
            task,
            Schedule(self.max_steps, self.batch_size, self.learning_rate),
            stability=self.stability,
            n_jobs=self.n_jobs,
            checkpoint=self.checkpoint,
            device=self.device,
            random_state=self.random_state,
            progress=self.progress,
        )
        frame = as_frame(X)
        target = read_target(y, len(frame), gaps=True)
        if isinstance(y, np.ndarray | list) and np.ndim(y) == 2:
            warnings.warn(
                "A column-vector y was passed when a 1d array was expected.", DataConversionWarning, 2
            )
        rows = functools.partial(
            prepare,
            frame,
            target,
            classifies=is_classifier(self),
            groups=groups,
            time=self.time,
            interventions=interventions,
            sample_weight=sample_weight,
            validation_fraction=self.validation_fraction,
            columns={"drop": self.drop, "categorical": self.categorical, "numeric": self.numeric},
        )
        return self._adopt(run.fit(rows), list(frame.columns), named=_has_names(X))

    def with_graph(self, adjacency: Any) -> Self:
        """A copy that predicts on another graph, with the same weights.

        ``adjacency`` is p x p and holds 0 and 1, or booleans; ``[i, j]`` means that i feeds j. A
        DataFrame is matched by name. The diagonal is ignored, and edges to the target stay.
        """
        check_is_fitted(self)
        matrix = self._read_adjacency(adjacency)
        edges = self.network_.edges
        for_each_class = torch.from_numpy(matrix).expand_as(edges.adjacency)  # [graphs, nodes, nodes]

        changed = copy.deepcopy(self)
        changed.network_.freeze(Edges(for_each_class, edges.target))
        kept = changed.network_.edges.joined().numpy()
        changed.graph_ = Graph(
            self.graph_.names,
            kept,
            kept > 0,
            method="given",
            score="given",
            directed=bool((matrix != matrix.T).any()),
            labels=self.graph_.labels,
            target=self.graph_.target,
            _tested=np.zeros(matrix.shape, dtype=bool),
        )
        return changed

    def check_graph(self, X: Any, y: Any, *, refit_on: tuple[Any, Any] | None = None) -> pd.DataFrame:
        """Scores that show whether the predictor uses its graph. Give rows that it was not fitted on.

        The rows of the result are "learned", "deleted" (no edges) and "shuffled" (the mean of five
        graphs with as many edges, placed at random). Those show that the weights rely on the
        graph. What the graph adds is measured fairly by "refitted without graph", a further row
        if ``refit_on=(X_train, y_train)`` is given.
        """
        check_is_fitted(self)
        return check_graph(self, X, y, refit_on)

    def save(self, path: PathLike) -> None:
        """Write the model to one safetensors file, which ``relate.load`` opens."""
        check_is_fitted(self)
        save_estimator(self, path)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The settings; with ``deep``, also the plugins' own, such as ``structure__sparsity``."""
        settings = super().get_params(deep=False)
        for kind in PLUGIN_KINDS if deep else ():
            try:
                plugin: Plugin = resolve(kind, settings[kind])
            except RelateError:  # scikit-learn wants bad settings reported by fit, and no sooner
                continue
            settings |= {f"{kind}__{name}": value for name, value in plugin.get_params().items()}
        return settings

    def set_params(self, **settings: Any) -> Self:
        """Change settings. A plugin is frozen, so ``structure__sparsity=2`` swaps in a changed copy."""
        for kind in PLUGIN_KINDS:
            prefix = f"{kind}__"
            keys = [key for key in settings if key.startswith(prefix)]
            nested = {key.removeprefix(prefix): settings.pop(key) for key in keys}
            if not nested:
                continue
            plugin = settings.get(kind, getattr(self, kind))
            current = resolve(kind, plugin).get_params()
            unchanged = all(name in current and current[name] is value for name, value in nested.items())
            if not unchanged:  # otherwise a plugin that was given by name stays a name
                settings[kind] = resolve(kind, plugin, **nested)
        return super().set_params(**settings)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _adopt(self, model: FittedModel, columns: list[str], *, named: bool) -> Self:
        """Become fitted with this model. ``named`` says whether the table's columns came with names."""
        self._model = model
        self._columns = columns
        self.n_features_in_ = len(columns)
        self.__dict__.pop("feature_names_in_", None)
        if named:
            self.feature_names_in_ = np.array(columns, dtype=object)
        return self

    def _frame(self, X: Any) -> pd.DataFrame:
        """Columns are matched by name where both tables have names, and otherwise by position."""
        frame = as_frame(X)
        if _has_names(X) and hasattr(self, "feature_names_in_"):
            return frame
        if hasattr(X, "columns") and set(self.encoding_.schema.names) <= set(frame.columns):
            return frame
        if frame.shape[1] != self.n_features_in_:
            raise RelateError(
                f"X has {frame.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return frame.set_axis(self._columns, axis=1)

    @torch.no_grad()
    def _outputs(self, X: Any) -> np.ndarray:
        """Logits or standardised values, ``[rows, outputs]``."""
        check_is_fitted(self)
        rows = self.encoding_.rows(self._frame(X))
        outputs = [torch.zeros(0, rows.schema.outputs)]
        for batch in rows.batches(PREDICTION_BATCH):
            count = len(batch.features)
            padded = torch.nn.functional.pad(batch.features, (0, 0, 0, 0, 0, -count % ROW_ALIGNMENT))
            outputs.append(self.network_(padded)[:count])
        return torch.cat(outputs).double().numpy()

    def _read_adjacency(self, adjacency: Any) -> np.ndarray:
        """A user's graph as ``[nodes, nodes]``, in the model's order. An array may cover dropped columns."""
        names = self.encoding_.schema.names
        if isinstance(adjacency, Graph):
            adjacency = adjacency.adjacency()
        if not isinstance(adjacency, pd.DataFrame):
            values = np.asarray(adjacency)
            labels = self._columns if values.shape == (self.n_features_in_,) * 2 else names
            if values.shape != (len(labels),) * 2:
                raise RelateError(
                    f"The graph must be {len(names)} x {len(names)}, but has shape {values.shape}."
                )
            adjacency = pd.DataFrame(values, labels, labels)
        table = adjacency.rename(index=str, columns=str)
        if absent := [name for name in names if name not in table.index or name not in table.columns]:
            raise RelateError(f"The graph needs a row and a column for {listing(absent)}.")
        table = table.loc[names, names]
        if not table.isin([0, 1]).to_numpy().all():
            raise RelateError("The graph must hold only 0 and 1, or booleans; threshold its scores first.")
        return table.to_numpy(np.float32, copy=True)


def _has_names(X: Any) -> bool:
    return hasattr(X, "columns") and all(isinstance(name, str) for name in X.columns)


class RelateClassifier(ClassifierMixin, _Estimator):
    __doc__ = f"Learns a graph between the columns jointly with a classifier.{_Estimator.__doc__}"

    def decision_function(self, X: Any) -> np.ndarray:
        """The log-odds of the second class or, with more than two, each class's centred logit."""
        centred = centre_logits(self._outputs(X))
        return centred[:, 1] if centred.shape[1] == 2 else centred

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each row's probability of each of ``classes_``."""
        return softmax(self._outputs(X), axis=1)

    def predict(self, X: Any) -> np.ndarray:
        """Each row's most probable class."""
        best = self._outputs(X).argmax(1)
        return self.classes_[best]


class RelateRegressor(RegressorMixin, _Estimator):
    __doc__ = f"Learns a graph between the columns jointly with a regressor.{_Estimator.__doc__}"

    def predict(self, X: Any) -> np.ndarray:
        """Each row's predicted value."""
        return self._outputs(X)[:, 0] * self.encoding_.target_scale + self.encoding_.target_center
