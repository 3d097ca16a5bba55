"""ConceptModel: a user's encoder, a graph between its concepts, and a head on that graph."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from relate.concepts import scoring
from relate.concepts.corrections.corrector import Corrector, Spread, read_corrections
from relate.concepts.corrections.policies import Policy, find_policy
from relate.concepts.corrections.row_state import CorrectionState
from relate.concepts.corrections.suggestions import suggestion_table
from relate.concepts.encoder.beliefs import Reading, is_known
from relate.concepts.encoder.examples import check_count, input_batches
from relate.concepts.encoder.running import Encoder
from relate.concepts.fitting import Fit, Fitted
from relate.concepts.heads.tabular import ConceptEncoding
from relate.concepts.leakage import caveats, measure_leakage
from relate.concepts.saving import save_concept_model
from relate.concepts.settings import ConceptSettings
from relate.concepts.spec import Concepts, ConceptsLike
from relate.data.target import read_target
from relate.errors import RelateError, warn
from relate.interfaces.registry import resolve
from relate.model.fitted import fitted_part
from relate.runtime import ranks
from relate.runtime.files import PathLike
from relate.runtime.seeds import choose_seed


class ConceptModel(ConceptSettings):
    """A concept-bottleneck model whose head predicts through a graph between the concepts.

    Wherever a fitted model takes ``inputs``, a DataFrame of concept values may stand in for them.

    Parameters
    ----------
    encoder : nn.Module
        Gives one output for each concept, or for each of its categories: as one tensor, or in a list,
        a tuple or a dict. It is trained in place, on the device where it is.
    concepts : sequence of str, or mapping
        The names of binary concepts; or for each name "binary", "continuous" or a list of categories.
    mode : {"sequential", "independent", "joint"}
        The head learns from the trained encoder's concepts, from the labels, or with the encoder.
    head : nn.Module or str, optional
        A trained head to keep in place of a task, or its name in the encoder. Neither is then trained.
    passes : {"probabilities", "logits", "hard"}, optional
        What the head receives; by default probabilities, or what a head of your own is found to take.
    structure, task, adapter : str or plugin object
        Where the graph comes from, what predicts on it, and what hands the concepts to that task.
    concept_groups : mapping, optional
        From a group's name to its concepts, which the intervention curves correct together.
    concept_weights : "balanced" or mapping, optional
        Weigh each label by how rare its value is, or each named concept's loss by a number.
    joint_weight : float
        In joint training, the weight of the mean concept loss beside the task loss.
    train_corrections : float
        The share of the concepts that training sets to their labels, at random, so that the head learns
        to rely on corrections. The validation rows get none.
    layer : str, optional
        The name of the encoder's layer that gives the concepts, if that is not its last. It may be
        a ModuleList or a ModuleDict of heads, or one layer that is called for each concept in turn.
    embeddings : str or (str, str), optional
        With ``head``, the layer that gives each concept's vector if present and then its vector if
        absent, or a layer for each. The head receives their mix, as in a Concept Embedding Model.
        For a head of two arguments, the layer that gives a vector for each of the encoder's outputs.
    encoder_output : int or str, optional
        Where the concepts are in a tuple or a dict, if their shape does not tell.
    batch_keys : sequence of three, optional
        The keys or positions of the inputs, the concept labels (or None) and y in a DataLoader's batch.
    encoder_gives : {"logits", "probabilities"}
        What the encoder's outputs are. If all look like probabilities they are read as such, with a warning.
    train_encoder : bool
        False leaves the encoder exactly as it is, batch statistics included.
    problem : {"classification", "regression"}, optional
        By default, guessed from the target.
    epochs, learning_rate : int, float
        The most passes for the encoder, which stops early, and Adam's rate for it.
    max_steps : int, optional
        The most gradient steps for the graph and the head. Checking that the task helps may add 40%.
    batch_size, validation_fraction, random_state, progress
        As in ``RelateClassifier``. A DataLoader keeps its own batch size.

    Attributes
    ----------
    graph_, classes_, history_, notices_, seed_
        As in ``RelateClassifier``.
    """

    graph_ = fitted_part("graph")
    classes_ = fitted_part("classes")
    history_ = fitted_part("history")
    notices_ = fitted_part("notices")
    seed_ = fitted_part("seed")

    @classmethod
    def attach(
        cls, model: nn.Module, layer: str | None = None, concepts: ConceptsLike | None = None, **settings: Any
    ) -> Self:
        """Join a trained model at its concept layer, or with None at its output.

        By default ``fit`` does not change that model. With ``head``, its predictions stay as they are.
        A model of a library that the adapter knows needs no further argument, and keeps its head.
        ``layer``, ``concepts`` and any further settings are those of the constructor.
        """
        arguments = {"concepts": concepts, "layer": layer, "train_encoder": False, **settings}
        adapter = resolve("adapter", settings.get("adapter", cls.adapter))
        arguments = adapter.unwrap(model, arguments) or {"encoder": model, **arguments}
        attached = cls(**arguments)
        Encoder(attached, Concepts(attached.concepts))  # refuses a wrong layer now, and not only in fit
        return attached

    def fit(
        self,
        inputs: Any,
        concept_labels: Any = None,
        y: Any = None,
        *,
        validation: Any = None,
        groups: Any = None,
    ) -> Self:
        """Learn the graph from the concept labels, and train the encoder and the head.

        Parameters
        ----------
        inputs : tensor, array, list, dict of those, or DataLoader
            A DataLoader yields the inputs, then the concept labels and y in either order. It is streamed.
        concept_labels : DataFrame or array, optional
            One column for each concept, with NaN where a label is missing. An array holds a
            category's position. A label may be a probability; for categories, give each a column, named
            as in "colour=red". A frozen encoder in sequential mode can do without them.
        y : array
            The target: classes or numbers.
        validation : DataLoader or (inputs, concept_labels, y), optional
            The rows to stop early on, in place of ``validation_fraction``. A loader with a sampler of
            its own, or over an iterable data set, needs them.
        groups : array, optional
            Rows with the same value stay on one side of the validation split.
        """
        with ranks.together():
            return self._keep(Fit(self).run((inputs, concept_labels, y), validation, groups))

    def predict(self, inputs: Any, corrections: Mapping[str, Any] | None = None) -> np.ndarray:
        """Each row's most probable class, or its value.

        ``corrections`` are as in ``intervene``. They inform the other concepts, and the target too.
        """
        predicted = self._predictions(inputs, corrections)
        return self.classes_[predicted.argmax(1)] if predicted.ndim == 2 else predicted

    def predict_proba(self, inputs: Any, corrections: Mapping[str, Any] | None = None) -> np.ndarray:
        """Each row's probability of each of ``classes_``, given any ``corrections``."""
        if not self._encoding().schema.classifies:
            raise RelateError("This model predicts a number, so it has no probabilities; use predict.")
        return self._predictions(inputs, corrections)

    def predict_concepts(self, inputs: Any) -> pd.DataFrame:
        """Probabilities and continuous values. Each category has a column "name=category"."""
        return self._encoding().flat_table(self._reading(inputs), _index(inputs))

    def intervene(
        self, inputs: Any, corrections: Mapping[str, Any], *, rows: Any = None, spread: bool = False
    ) -> pd.DataFrame:
        """The table of ``predict_concepts`` with some concepts set, to pass to ``predict`` or ``explain``.

        Parameters
        ----------
        corrections : mapping or DataFrame
            For each concept's name, one value, or one for each chosen row. NaN leaves a cell alone.
        rows : positions or mask, optional
            The rows to correct; by default, all.
        spread : bool
            Let the corrections update the other concepts. The table cannot hold what they say about
            the target itself; for that, pass them to ``predict``.
        """
        if isinstance(spread, str):
            raise RelateError(
                "A table holds concepts alone; to inform the target, pass the corrections to predict."
            )
        state = self._state(inputs, corrections, rows=rows, spread=spread)
        return self._encoding().flat_table(state._after, _index(inputs))

    def suggest(
        self,
        inputs: Any,
        corrections: Mapping[str, Any] | None = None,
        *,
        count: int = 3,
        policy: str | Policy = "gain",
        spread: Spread = "target",
        random_state: int | None = 0,
    ) -> pd.DataFrame:
        """Which concepts to check next in each row. Ask again after each answer.

        Parameters
        ----------
        corrections : mapping or DataFrame, optional
            All those made so far, as in ``intervene``.
        count : int
            How many concepts, or groups of them, to list for each row.
        policy : str or Policy
            By default ``ExpectedGain()``; or any order of ``intervention_curves``.
        spread : bool or "target"
            As in ``intervention_curves``.
        random_state : int, optional
            The seed of a policy that draws at random.

        Returns
        -------
        DataFrame
            row, rank, concept and priority (by default, nats); the concept's likeliest value and its
            probability; the next likeliest, as alternative; the prediction now, and prediction_then,
            which would follow if the alternative were true.
        """
        if corrections is None:
            corrections = {}
        state = self._state(inputs, corrections, spread=spread, random_state=random_state)
        return suggestion_table(find_policy(policy), state, count, _index(inputs))

    def intervention_curves(
        self,
        inputs: Any,
        concept_labels: Any,
        y: Any,
        *,
        orders: Sequence[str | Policy] | str | Policy = ("random", "uncertain", "graph"),
        counts: Sequence[int] | None = None,
        spread: Spread = False,
        random_state: int | None = 0,
    ) -> pd.DataFrame:
        """The score as more and more of each row's concepts, or groups of them, are set to their labels.

        Parameters
        ----------
        orders : sequence of {"gain", "random", "uncertain", "graph"} or Policy
            "gain" is ``ExpectedGain()``. "graph" puts first the uncertain concepts whose neighbours
            are uncertain too.
        counts : sequence of int, optional
            How many to correct; by default up to nine counts, from none to all.
        spread : bool or "target"
            True scores the table that ``intervene`` spreads, and "target" ``predict(inputs, corrections)``.
        random_state : int, optional
            The seed of an order that draws at random.

        Returns
        -------
        DataFrame
            order, corrected, the target's accuracy or rmse, and concept_accuracy on the other cells.
        """
        corrector = self._corrector()
        reading = self._reading(inputs)
        truth = self._truth(concept_labels, reading)
        target = _target(y, reading)
        seed = choose_seed(random_state)
        if isinstance(orders, str | Policy):
            orders = [orders]
        policies = [find_policy(order) for order in orders]

        nothing_chosen = torch.zeros_like(is_known(truth))
        records = []
        for policy in policies:
            start = CorrectionState(
                corrector, reading, truth, nothing_chosen, spread, np.random.default_rng(seed)
            )
            records += scoring.intervention_curve(policy, start, target, counts)
        return pd.DataFrame(records)

    def concept_scores(self, inputs: Any, concept_labels: Any) -> pd.DataFrame:
        """Each concept's accuracy and auc, or its rmse. ``majority`` is the share of its commonest value."""
        reading = self._reading(inputs)
        truth = self._truth(concept_labels, reading)
        return scoring.concept_table(self._encoding().reader, reading.beliefs, truth)

    def leakage(self, inputs: Any, y: Any, concept_labels: Any = None) -> pd.DataFrame:
        """The scores with "soft" concepts, with "hard" ones and, given their labels, with the "true" ones.

        A hard concept is rounded to its most likely value, and has the mean of any embeddings. What
        the soft ones gain on those is the encoder's doubt, or information that is not about the
        concepts; what they gain on the true ones can only be the second. A continuous concept cannot
        be rounded, so if all are, the "hard" row is NaN.
        """
        reading = self._reading(inputs)
        truth = None if concept_labels is None else self._truth(concept_labels, reading)
        classes = getattr(self, "classes_", None)
        return scoring.leakage_table(self._corrector(), reading, _target(y, reading), truth, classes)

    def concept_leakage(self, inputs: Any, y: Any, concept_labels: Any) -> pd.DataFrame:
        """What each concept's predicted value says about the target, once the true concepts are known.

        An encoder's honest doubt says nothing there. A value includes any embeddings. Use rows that
        the encoder was not trained on; only those in which every concept has a label count.

        Returns
        -------
        DataFrame
            concept; leakage, in nats a row, and its stderr; and leaks, from a test that flags any
            concept of an honest encoder with a chance of 5%.
        """
        encoding, reading = self._encoding(), self._reading(inputs)
        truth = self._truth(concept_labels, reading)
        target = encoding.target.encode(_target(y, reading))
        leakage = measure_leakage(encoding.reader, reading, truth, target)
        for caveat in caveats(leakage):
            warn(caveat)
        if leakage.labels_fix_target:
            warn("The true concepts fix the target in these rows, so no leak could be seen, and each is 0.")
        return leakage.table

    def save(self, path: PathLike) -> None:
        """Write the head and the encoder's weights to one file, for ``relate.load(path, encoder=...)``."""
        save_concept_model(self, path)

    def _keep(self, fitted: Fitted) -> Self:
        self._fitted = fitted
        self._model = fitted.head._model
        return self

    def _concept_head(self) -> Any:
        if not hasattr(self, "_fitted"):
            raise RelateError("This ConceptModel is not fitted; call fit first.")
        return self._fitted.head

    def _concept_table(self, inputs: Any) -> pd.DataFrame:
        return self._encoding().table(self._reading(inputs), _index(inputs))

    def _encoding(self) -> ConceptEncoding:
        return self._concept_head().encoding_

    def _corrector(self) -> Corrector:
        head, fitted = self._concept_head(), self._fitted
        return Corrector(head.network_, head.encoding_, self.graph_, fitted.spreading, fitted.unexplained)

    def _predictions(self, inputs: Any, corrections: Any) -> np.ndarray:
        if corrections is not None:
            return self._state(inputs, corrections, spread="target")._predictions
        corrector = self._corrector()
        return corrector.predictions(corrector.outputs(self._reading(inputs)))

    def _reading(self, inputs: Any) -> Reading:
        """The concepts of some rows: from a table of them, or by running the encoder."""
        encoding = self._encoding()
        batches = []
        if not isinstance(inputs, pd.DataFrame):
            encoder = Encoder(self, encoding.concepts)
            with encoder.evaluating():
                batches = [encoding.of_encoder(encoder(batch)) for batch in input_batches(inputs, self)]
        elif len(inputs):
            batches = [encoding.read(inputs)]
        if not batches:
            raise RelateError("There are no inputs; give at least one row.")
        beliefs, extras = zip(*batches, strict=True)
        return Reading(torch.cat(beliefs), torch.cat(extras))

    def _labels(self, concept_labels: Any, count: int) -> Tensor:
        labels = self._encoding().concepts.read_labels(concept_labels)
        check_count(count, labels, "concept labels")
        return labels

    def _truth(self, concept_labels: Any, reading: Reading) -> Tensor:
        return self._encoding().reader.truth(self._labels(concept_labels, len(reading.beliefs)))

    def _state(
        self, inputs: Any, corrections: Any, *, spread: Spread, rows: Any = None, random_state: int | None = 0
    ) -> CorrectionState:
        encoding = self._encoding()
        reading = self._reading(inputs)
        labels = read_corrections(encoding.concepts, corrections, rows, len(reading.beliefs))
        truth = encoding.reader.truth(labels)
        rng = np.random.default_rng(choose_seed(random_state))
        return CorrectionState(self._corrector(), reading, truth, is_known(truth), spread, rng)


def _index(inputs: Any) -> pd.Index | None:
    return inputs.index if isinstance(inputs, pd.DataFrame | pd.Series) else None


def _target(y: Any, reading: Reading) -> pd.Series:
    target = read_target(y)
    check_count(len(reading.beliefs), target, "targets")
    return target
