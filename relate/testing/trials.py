"""For each kind of plugin: the cases that it is scored on, and how."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from scipy.special import expit

from relate.errors import RelateError
from relate.estimators.functions import learn_graph
from relate.estimators.scikit import RelateClassifier, RelateRegressor
from relate.explaining.explain import explain
from relate.results.comparison import compare
from relate.results.metrics import prediction_scores
from relate.testing.simulations.catalogue import simulate

#: New rows, for a task's scores and for an explainer.
TEST_ROWS, EXPLAINED_ROWS = 4000, 200


class Trial(ABC):
    """One draw of one case."""

    kind: ClassVar[str]
    cases: ClassVar[tuple[str, ...]]

    def __init__(self, case: str, rows: int, seed: int, max_steps: int | None = None) -> None:
        self.title, self.rows, self.seed = case, rows, seed
        self.case: Any = simulate(case, rows + TEST_ROWS, seed)
        self.settings: dict[str, Any] = {"random_state": seed, "max_steps": max_steps, "progress": False}

    @classmethod
    def warm_up(cls, plugin: Any) -> None:
        """A tiny run, so that no plugin's time includes imports and compiling."""
        cls(cls.cases[0], 100, 0, max_steps=20).score(plugin)

    @abstractmethod
    def score(self, plugin: Any) -> dict[str, Any]:
        """The plugin's figures, and its ``seconds``."""

    def references(self) -> dict[str, dict[str, float]]:
        """By name, the figures of what is no plugin."""
        return {}

    def fitted(self, **plugins: Any) -> Any:
        estimator = RelateClassifier if self.case.class_dependence else RelateRegressor
        return estimator(**plugins, **self.settings).fit(self.case.X[: self.rows], self.case.y[: self.rows])


class StructureTrial(Trial):
    """Non-linear links, a dense linear graph, a link in the spread alone, a sparse graph, and none."""

    kind = "structure"
    cases = ("verdicts", "chains", "linear-dag", "spread", "products")

    def score(self, plugin: Any) -> dict[str, Any]:
        if not plugin.needs_task:
            graph, seconds = _timed(lambda: learn_graph(self.case.X[: self.rows], plugin, **self.settings))
            truth = "directed" if graph.directed and self.case.directed is not None else "dependence"
        elif self.case.y is None:
            raise RelateError("It needs a target, and this case has none.")
        else:
            graph, seconds = _timed(lambda: self.fitted(structure=plugin).graph_)
            truth = "interaction"
        figures = compare(graph, truth=getattr(self.case, truth)).methods.iloc[0]
        shown = figures[["edges", "precision", "recall", "f1", "shd", "auc"]]
        return {"truth": truth, **shown, "seconds": seconds}


class TaskTrial(Trial):
    """A number and a class, each predicted on the graph that the default structure finds with the task."""

    kind = "task"
    cases = ("verdicts", "gaussian")

    def score(self, plugin: Any) -> dict[str, Any]:
        model, seconds = _timed(lambda: self.fitted(task=plugin))
        X = self.case.X[self.rows :]
        predicted = model.predict_proba(X)[:, 1] if self.case.class_dependence else model.predict(X)
        return {**self._scores(predicted), "seconds": seconds}

    def references(self) -> dict[str, dict[str, float]]:
        best = self.case.function(self.case.X[self.rows :])
        return {"(true function)": self._scores(expit(best) if self.case.class_dependence else best)}

    def _scores(self, predicted: np.ndarray) -> dict[str, float]:
        y = self.case.y[self.rows :]
        if not self.case.class_dependence:
            return {"r2": prediction_scores(y, values=predicted)["r2"]}
        scores = prediction_scores(y, probabilities=np.c_[1 - predicted, predicted], classes=(0, 1))
        return {name: scores[name] for name in ("auc", "log_loss")}


class ExplainerTrial(Trial):
    """A plain function, and default models that were fitted to a quiet target and to a noisy one."""

    kind = "explainer"
    cases = ("F7", "verdicts", "gaussian")

    def __init__(self, case: str, rows: int, seed: int, max_steps: int | None = None) -> None:
        super().__init__(case, rows, seed, max_steps)
        self.is_function = case == self.cases[0]
        self.title = f"{case}, {'true function' if self.is_function else 'fitted model'}"

    @cached_property
    def model(self) -> Any:
        return self.case.function if self.is_function else self.fitted()

    def score(self, plugin: Any) -> dict[str, Any]:
        model, declared = self.model, plugin.capabilities
        X = self.case.X[self.rows :][: self.rows if declared.many_rows else min(self.rows, EXPLAINED_ROWS)]
        scores, seconds = _timed(lambda: explain(model, X, plugin, random_state=self.seed, progress=False))
        truth = "dependence" if scores.quantity == "dependence" else "interaction"
        figures = compare(scores, truth=getattr(self.case, truth)).methods.iloc[0]
        return {"truth": truth, **figures[["auc", "truth_measured"]], "seconds": seconds}


def _timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start = time.process_time()
    return work(), time.process_time() - start


TRIALS: dict[str, type[Trial]] = {
    "structure": StructureTrial,
    "task": TaskTrial,
    "explainer": ExplainerTrial,
}
