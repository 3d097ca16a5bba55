"""ConceptModel: a user's encoder, a graph between its concepts, and a head on that graph."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from relate.concepts import scoring
from relate.concepts.corrections import ORDERS, correction_steps, priorities, read_corrections, uncertainty
from relate.concepts.encoder import Encoder
from relate.concepts.examples import check_count, input_batches
from relate.concepts.fitting import Fit, Fitted
from relate.concepts.saving import save_concept_model
from relate.concepts.settings import ConceptSettings
from relate.concepts.spec import ConceptsLike
from relate.concepts.tabular import ConceptEncoding
from relate.data.target import read_target
from relate.errors import RelateError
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
        Gives one output for each concept, or for each of its categories. It is trained in place,
        on the device where it is.
    concepts : sequence of str, or mapping
        The names of binary concepts; or for each name "binary", "continuous" or a list of categories.
    mode : {"sequential", "independent", "joint"}
        The head learns from the trained encoder's concepts, from the labels, or with the encoder.
    passes : {"probabilities", "logits", "hard"}, optional
        What the task receives; by default, probabilities.
    structure, task, adapter : str or plugin object
    concept_groups : mapping, optional
        From a group's name to its concepts, which the intervention curves correct together.
    concept_weights : "balanced" or mapping, optional
        Weigh each label by how rare its value is, or each named concept's loss by a number.
    joint_weight : float
        In joint training, the weight of the mean concept loss beside the task loss.
    layer : str, optional
        The name of the encoder's layer that gives the concepts, if that is not its last.
    encoder_gives : {"logits", "probabilities"}
    train_encoder : bool
        False leaves the encoder exactly as it is.
    problem : {"classification", "regression"}, optional
        By default, guessed from the target.
    epochs, learning_rate
        The most passes for the encoder, which stops early, and Adam's rate for it.
    max_steps : int, optional
        The most gradient steps for the graph and the head.
    batch_size, validation_fraction, random_state, progress
        As in ``RelateClassifier``. A DataLoader keeps its own batch size.

    Attributes
    ----------
    graph_, classes_, history_, notices_, seed_
        As in ``RelateClassifier``.
    """

    graph_, classes_, history_ = fitted_part("graph"), fitted_part("classes"), fitted_part("history")
    notices_, seed_ = fitted_part("notices"), fitted_part("seed")

    @classmethod
    def attach(cls, model: nn.Module, layer: str, concepts: ConceptsLike, **settings: Any) -> Self:
        """Put the head on a trained model's concept layer. By default ``fit`` does not change that model."""
        Encoder(model, layer)
        return cls(model, concepts, layer=layer, **{"train_encoder": False, **settings})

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
            A DataLoader yields ``(inputs, concept labels, y)`` and is streamed.
        concept_labels : DataFrame or array, optional
            One column for each concept, with NaN where a label is missing. An array holds a
            category's position. A frozen encoder in sequential mode can do without them.
        y : array
        validation : DataLoader or (inputs, concept_labels, y), optional
            The rows to stop early on, in place of ``validation_fraction``.
        groups : array, optional
            Rows with the same value stay on one side of the validation split.
        """
        with ranks.together():
            return self._keep(Fit(self).run((inputs, concept_labels, y), validation, groups))

    def predict(self, inputs: Any) -> np.ndarray:
        """Each row's most probable class, or its value."""
        predicted = scoring.predictions(self._concept_head(), self._beliefs(inputs))
        return self.classes_[predicted.argmax(1)] if predicted.ndim == 2 else predicted

    def predict_proba(self, inputs: Any) -> np.ndarray:
        """Each row's probability of each of ``classes_``."""
        if not self._encoding().schema.classifies:
            raise RelateError("This model predicts a number, so it has no probabilities; use predict.")
        return scoring.predictions(self._concept_head(), self._beliefs(inputs))

    def predict_concepts(self, inputs: Any) -> pd.DataFrame:
        """Probabilities and continuous values. Each category has a column "name=category"."""
        return self._encoding().flat_table(self._beliefs(inputs), _index(inputs))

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
            Let the corrections update their neighbours in the graph.
        """
        encoding, beliefs = self._encoding(), self._beliefs(inputs)
        labels = read_corrections(encoding.concepts, corrections, rows, len(beliefs))
        return encoding.flat_table(self._corrected(beliefs, labels, ~labels.isnan(), spread), _index(inputs))

    def intervention_curves(
        self,
        inputs: Any,
        concept_labels: Any,
        y: Any,
        *,
        orders: Sequence[str] = ORDERS,
        counts: Sequence[int] | None = None,
        spread: bool = False,
        random_state: int | None = 0,
    ) -> pd.DataFrame:
        """The score as more and more of each row's concepts, or groups of them, are set to their labels.

        Parameters
        ----------
        orders : sequence of {"random", "uncertain", "graph"}
            "graph" puts first the uncertain concepts whose neighbours are uncertain too.
        counts : sequence of int, optional
            How many to correct; by default up to nine counts, from none to all.

        Returns
        -------
        DataFrame
            order, corrected, the target's accuracy or rmse, and concept_accuracy on the other cells.
        """
        head, encoding, beliefs = self._concept_head(), self._encoding(), self._beliefs(inputs)
        labels, target, seed = (
            self._labels(concept_labels, len(beliefs)),
            _target(y, beliefs),
            choose_seed(random_state),
        )
        known, records = ~labels.isnan(), []
        doubt = uncertainty(encoding.concepts, beliefs, self._fitted.unexplained)
        for order in [orders] if isinstance(orders, str) else orders:
            priority = priorities(order, doubt, self.graph_, seed)
            for count, chosen in correction_steps(
                encoding.concepts, priority, known, counts, random=order == "random"
            ):
                after = self._corrected(beliefs, labels, chosen, spread)
                rest = scoring.concept_accuracy(encoding.reader, after, labels, known & ~chosen)
                score = scoring.main_score(head, after, target)
                records.append({"order": order, "corrected": count, **score, "concept_accuracy": rest})
        return pd.DataFrame(records)

    def concept_scores(self, inputs: Any, concept_labels: Any) -> pd.DataFrame:
        """Each concept's accuracy and auc, or its rmse. ``majority`` is the share of its commonest value."""
        beliefs = self._beliefs(inputs)
        return scoring.concept_table(
            self._encoding().reader, beliefs, self._labels(concept_labels, len(beliefs))
        )

    def leakage(self, inputs: Any, y: Any) -> pd.DataFrame:
        """The scores with "soft" concepts, and with "hard" ones: each rounded to its most likely value.

        What the soft ones gain is the encoder's doubt, or information that is not about the concepts.
        """
        beliefs = self._beliefs(inputs)
        return scoring.leakage_table(self._concept_head(), beliefs, _target(y, beliefs))

    def save(self, path: PathLike) -> None:
        """Write the head and the encoder's weights to one file, for ``relate.load(path, encoder=...)``."""
        save_concept_model(self, path)

    def _keep(self, fitted: Fitted) -> Self:
        self._fitted, self._model = fitted, fitted.head._model
        return self

    def _concept_head(self) -> Any:
        if not hasattr(self, "_fitted"):
            raise RelateError("This ConceptModel is not fitted; call fit first.")
        return self._fitted.head

    def _concept_table(self, inputs: Any) -> pd.DataFrame:
        return self._encoding().table(self._beliefs(inputs), _index(inputs))

    def _encoding(self) -> ConceptEncoding:
        return self._concept_head().encoding_

    def _beliefs(self, inputs: Any) -> Tensor:
        encoding = self._encoding()
        if isinstance(inputs, pd.DataFrame):
            return encoding.beliefs(inputs)
        encoder = Encoder(self.encoder, self.layer)
        with encoder.evaluating():
            parts = [encoding.reader(encoder(batch)) for batch in input_batches(inputs, self.batch_size)]
        if not parts:
            raise RelateError("There are no inputs; give at least one row.")
        return torch.cat(parts)

    def _labels(self, concept_labels: Any, count: int) -> Tensor:
        labels = self._encoding().concepts.read_labels(concept_labels)
        check_count(count, labels, "concept labels")
        return labels

    def _corrected(self, beliefs: Tensor, labels: Tensor, chosen: Tensor, spread: bool) -> Tensor:
        truth = self._encoding().reader.of_labels(labels)
        if not spread:
            return truth.where(chosen[..., None], beliefs)
        if self._fitted.spreading is None:
            raise RelateError(
                "Corrections spread only in a model that was fitted with concept labels and with a structure "
                "that reconstructs concepts."
            )
        return self._fitted.spreading(self._concept_head(), beliefs, truth, chosen)


def _index(inputs: Any) -> pd.Index | None:
    return inputs.index if isinstance(inputs, pd.DataFrame | pd.Series) else None


def _target(y: Any, beliefs: Tensor) -> pd.Series:
    target = read_target(y)
    check_count(len(beliefs), target, "targets")
    return target
