"""Fitting a ConceptModel: the graph on the concept labels, then the encoder and the task by the mode."""

from typing import Any, NamedTuple

import joblib
import pandas as pd
import torch
from torch import Tensor, nn

from relate.concepts.corrections.posterior import Inference
from relate.concepts.corrections.posterior_fit import fit_inference
from relate.concepts.corrections.spreading import Spreading
from relate.concepts.corrections.target_evidence import Labelled
from relate.concepts.encoder.beliefs import Reader, Reading
from relate.concepts.encoder.examples import (
    Examples,
    part_of,
    split_examples,
)
from relate.concepts.encoder.loaders import Example
from relate.concepts.encoder.running import Encoded, Encoder
from relate.concepts.encoder.training import concept_loss, label_weights, train_encoder
from relate.concepts.fit_rows import (
    EncodedRows,
    choose_problem,
    encode_rows,
    encode_target,
    fit_target,
    read_given,
)
from relate.concepts.heads import attaching
from relate.concepts.heads.discriminant import Blend, fit_blend
from relate.concepts.heads.graph_rows import class_examples, measure_graph
from relate.concepts.heads.linear_start import LinearFit, LinearStart, is_linear
from relate.concepts.heads.own_head import OwnHead, OwnHeadModule, find_head
from relate.concepts.heads.random_corrections import randomly_corrected
from relate.concepts.heads.tabular import ConceptEncoding, as_estimator, outputs_of
from relate.concepts.heads.task_training import set_residual_variance, task_schedule, train_from_linear_start
from relate.concepts.settings import ConceptSettings, check_settings
from relate.concepts.spec import Concepts
from relate.data.rows import Rows
from relate.errors import RelateError, listing, warn
from relate.inference.dependence.survey import Survey
from relate.interfaces.plugin import name_of
from relate.interfaces.registry import resolve
from relate.model.fitted import FittedModel
from relate.model.network import Network
from relate.runtime import ranks
from relate.runtime.seeds import choose_seed, seeded
from relate.training.finish import finish_task
from relate.training.history import History
from relate.training.phases import settle_graph
from relate.training.preparation import check_structure
from relate.training.steps import Descent, Schedule


class Fitted(NamedTuple):
    head: Any  # an estimator over tables of concepts
    spreading: Inference | Spreading | None
    unexplained: Tensor  # [concepts]: the share of a continuous concept's variance that the encoder misses


class Fit:
    """One fit. Whatever can be refused is refused before the encoder is changed.

    The three modes are those of Koh et al., Concept Bottleneck Models (2020). A list of rows, in any
    form, holds the fitting rows and then the validation rows.
    """

    encoding: ConceptEncoding  # once the examples are read

    def __init__(self, model: ConceptSettings) -> None:
        check_settings(model)
        self.model = model
        self.seed = ranks.from_first(lambda: choose_seed(model.random_state))
        self.notices: list[str] = []

        concepts = Concepts(model.concepts, model.concept_groups)
        self.encoder = Encoder(model, concepts)
        self.reader = Reader(concepts, model.encoder_gives).to(self.encoder.device)
        self.own_head = None if model.head is None else find_head(model.encoder, model.head)

        # With a user's own head, ``passes`` is about that head and not about the adapter.
        adapter_settings = {"passes": model.passes} if model.passes and self.own_head is None else {}
        self.adapter = resolve("adapter", model.adapter, **adapter_settings)
        self.structure = resolve("structure", model.structure)
        self.task = resolve("task", model.task)
        if self.own_head is not None:
            self.task = OwnHead(self.own_head, self.reader)
        check_structure(self.structure, self.task, None)
        self.schedule = Schedule(model.max_steps, model.batch_size)

        trainable = any(parameter.requires_grad for parameter in model.encoder.parameters())
        self.trains_encoder = model.train_encoder and trainable and self.own_head is None
        if model.mode == "joint" and not self.trains_encoder:
            raise RelateError(
                "Joint training needs an encoder to train; for a frozen one use mode='sequential'."
            )

    def run(self, given: tuple[Any, Any, Any], validation: Any, groups: Any) -> Fitted:
        """``given`` is the inputs, the concept labels and y, as ``ConceptModel.fit`` takes them."""
        with seeded(self.seed, self.encoder.device), History(self.model.progress) as history:
            examples = self._read_examples(given, validation, groups)
            self._align_ranks(examples)
            fitted = self._fit(examples, history, may_refit=validation is None)
        for notice in self.notices:
            warn(notice)
        return fitted

    def _fit(self, examples: list[Examples], history: History, *, may_refit: bool) -> Fitted:
        """With ``may_refit``, a linear head learns from the validation rows too, at the very end."""
        model = self.model

        # The graph, from the labels. A frozen encoder runs first, since its beliefs may stand in for them.
        encoded = [] if self.trains_encoder else self._encode(examples)
        labelled = self._graph_rows(examples, encoded)
        marginal = self.reader.marginal(labelled[0].batch().features)
        weights = label_weights(model.concept_weights, self.reader, marginal)
        if self.own_head is not None:
            self._attach_head(examples[1], encoded[0])
        network, survey = self._learn_graph(labelled, history)

        # The encoder. It is seeded afresh, so as not to depend on how many draws the graph took.
        if self.trains_encoder:
            with seeded(self.seed, self.encoder.device):
                self._train_encoder(network, examples, weights, history)
            encoded = self._encode(examples)

        # The head, from the encoder's concepts or, in independent mode, from the labels.
        readings = [self.encoding.of_encoder(part.encoded) for part in encoded]
        predicted = [
            self._task_rows(reading, part.y) for reading, part in zip(readings, encoded, strict=True)
        ]
        head_rows = [self._corrected_rows(readings[0], encoded[0]), predicted[1]]
        if model.mode == "independent":
            head_rows = [self._task_rows(Reading.of(rows.batch().features), rows.target) for rows in labelled]
        linear = self._fit_head(network, head_rows, readings[0], history)
        blend = None
        if is_linear(network):
            self.notices.append(self._linear_notice())
            blend = self._blend(network, predicted, encoded[0].labels)

        # What the validation rows say of the edges, and of how corrections spread.
        graph = measure_graph(network.eval(), survey, predicted[1], self.encoding.classes or (), history)
        inference, unexplained = self._fit_inference(network.cpu(), encoded, readings, marginal.cpu())
        if linear and may_refit:
            assert isinstance(network.task, LinearStart)
            linear.use_all_rows()
            linear.write_to(network.task)
            if blend:
                blend.write_to(network.task)

        fitted = FittedModel(network, self.encoding, graph, history.table(), self.notices, self.seed)
        head = as_estimator(fitted, max_steps=model.max_steps, batch_size=model.batch_size)
        return Fitted(head, inference, unexplained)

    def _read_examples(self, given: tuple[Any, Any, Any], validation: Any, groups: Any) -> list[Examples]:
        """The fitting and the validation examples. It also sets ``encoding``."""
        model = self.model
        examples = read_given(self.reader.concepts, model, given, validation, groups)
        if examples[0].labels is None and (self.trains_encoder or model.mode == "independent"):
            raise RelateError("Without concept labels, use mode='sequential' and train_encoder=False.")
        if examples[0].labels is None and model.train_corrections:
            raise RelateError("train_corrections sets concepts to their labels; pass concept labels too.")
        y = pd.concat([part.y for part in examples]).rename(examples[0].y.name)

        first_batch, received = self._probe(examples[-1])
        self.reader(first_batch.outputs)  # refuses outputs that cannot be read
        head_outputs = None
        if self.own_head is not None:
            head_outputs = attaching.count_outputs(self.own_head, self.reader, first_batch, received)

        problem, problem_notices = choose_problem(model.problem, y, head_outputs)
        classifies = problem == "classification"
        if validation is None:
            examples = list(
                split_examples(examples[0], model.validation_fraction, classifies, groups, self.seed)
            )
        target, target_notices = fit_target(y, examples[0].y, classifies, head_outputs)
        self.notices += problem_notices + target_notices
        self.encoding = ConceptEncoding(self.reader, self.adapter, target)
        return examples

    def _probe(self, examples: Examples) -> tuple[Encoded, tuple[Any, ...] | None]:
        """One batch's concepts, and what the model itself passes to the user's head for it."""
        inputs, _, _ = next(iter(examples.batches(False)))
        with self.encoder.evaluating():
            encoded = self.encoder.first_call(inputs)
            if self.own_head is None:
                return encoded, None
            return encoded, self.encoder.received_by(self.own_head, inputs)

    def _align_ranks(self, examples: list[Examples]) -> None:
        """Under torchrun, check that all ranks have the same job, and give them the same encoder."""
        if ranks.count() == 1:
            return
        labels = [part.labels.numpy() for part in examples if part.labels is not None]
        targets = [part.y.tolist() for part in examples]
        fingerprint = joblib.hash((labels, targets))
        ranks.check_same({"labels": fingerprint, "mode": self.model.mode, "epochs": self.model.epochs})
        ranks.share_state(self.model.encoder)

    def _encode(self, examples: list[Examples]) -> list[EncodedRows]:
        """It also reads as probabilities, from now on, outputs that cannot be logits."""
        encoded = [encode_rows(part, self.encoder, self.reader, self.encoding.target) for part in examples]
        self.notices += self.reader.detect_probabilities(
            torch.cat([part.encoded.outputs for part in encoded])
        )
        return encoded

    def _graph_rows(self, examples: list[Examples], encoded: list[EncodedRows]) -> list[Rows]:
        """The labels, or without any, the encoder's beliefs. They also set the continuous concepts' scale."""
        reader, schema = self.reader, self.encoding.schema
        if examples[0].labels is None:
            self.notices.append("With no concept labels, the graph is between the encoder's own predictions.")
            reader.update_scaling(reader.to_labels(reader(encoded[0].encoded.outputs)))
            return [Rows(schema, reader(part.encoded.outputs), part.y) for part in encoded]

        values = reader.to_labels(reader.truth(examples[0].labels))
        unlabelled = reader.concepts.names_where(values.isnan().all(0))
        if unlabelled:
            raise RelateError(
                f"No fitting row has a label for {listing(unlabelled)}; label some, or drop the concept."
            )
        reader.update_scaling(values)
        return [Rows(schema, reader.truth(part.labels), self._target(part.y)) for part in examples]  # type: ignore[arg-type]

    def _attach_head(self, validation: Examples, fitting: EncodedRows) -> None:
        """Find out what the user's head takes and gives, and make it the task."""
        first_batch, received = self._probe(validation)
        candidates = attaching.possible_heads(self.model, self.reader, first_batch, received)
        self.task, notices = attaching.best_head(candidates, fitting.encoded, fitting.y)
        self.notices += notices
        typical = attaching.typical_extras(self.task, fitting.encoded)
        self.encoding = ConceptEncoding(self.reader, self.adapter, self.encoding.target, typical)

    def _learn_graph(self, labelled: list[Rows], history: History) -> tuple[Network, Survey]:
        """A network with its graph settled, and the survey of its rows. It also sets ``linear_suffices``."""
        fitting, validation = labelled
        network = Network(self.encoding.schema, self.structure, self.task).to(self.encoder.device)
        task = network.task

        # If a class fixes its concepts, a linear head tells the classes apart, and the graph needs no task.
        self.linear_suffices = False
        few_per_class = class_examples(fitting)
        if few_per_class is not None and not self.structure.needs_task:
            self.linear_suffices = True
            fitting = few_per_class
            network.task = None

        survey = Survey(fitting)
        settle_graph(network, fitting, validation, self.schedule, history, spare_task=True, survey=survey)
        network.task = task
        self.notices += network.structure.notices
        return network, survey

    def _train_encoder(
        self, network: Network, examples: list[Examples], weights: Tensor, history: History
    ) -> None:
        """Minimise the concept loss; in joint mode, task loss + joint_weight * concept loss."""
        model = self.model
        joint = model.mode == "joint"

        def losses(example: Example, part: slice) -> dict[str, Tensor]:
            inputs, labels, y = example
            assert labels is not None
            beliefs = self.reader(self.encoder(part_of(inputs, part)).outputs)
            of_concepts = concept_loss(self.reader, beliefs, labels, part, weights)
            if not joint:
                return {"concepts": of_concepts}
            if modules.training:
                beliefs = randomly_corrected(
                    beliefs, self.reader.truth(labels[part]), model.train_corrections
                )
            outputs = network(self.adapter.features(beliefs, network.schema))
            of_task = network.task_losses(outputs, self._target(y)[part]).mean()
            return {"concepts": model.joint_weight * of_concepts, "task": of_task}

        modules = nn.ModuleList([model.encoder])
        descents = [Descent(model.encoder.parameters(), model.learning_rate)]
        if joint:
            assert network.task is not None
            network.log_variance.data.zero_()
            modules.append(network.task)
            task_rate = task_schedule(network, self.schedule).learning_rate
            descents.append(Descent(network.task.parameters(), task_rate))
        fitting, validation = examples
        train_encoder(
            modules, descents, losses, fitting, validation, model.epochs, history, network.adjacency
        )

    def _fit_head(
        self, network: Network, rows: list[Rows], reading: Reading, history: History
    ) -> LinearFit | None:
        """Returns the linear fit, if the head starts from one."""
        fitting, validation = rows
        schedule = task_schedule(network, self.schedule)
        if isinstance(network.task, OwnHeadModule):
            network.task.fit_correction_logits(reading.beliefs)
            set_residual_variance(network, validation)
            return None
        if not network.uses_graph:
            finish_task(network, fitting, validation, schedule, history)
            return None
        return train_from_linear_start(
            network, fitting, validation, schedule, history, linear_only=self.linear_suffices
        )

    def _linear_notice(self) -> str:
        task = repr(name_of(self.task))
        cause = f"the task {task} did no better than a regression on rows that it had not seen"
        if self.linear_suffices:
            cause = f"all the rows of a class have the same concepts, so the task {task} was not trained"
        return f"The head is linear: {cause}. The graph carries corrections, and takes no part in predicting."

    def _blend(self, network: Network, predicted: list[Rows], labels: Tensor | None) -> Blend | None:
        """Blend a linear classifier of predicted concepts with their discriminant, if that helps."""
        assert isinstance(network.task, LinearStart)
        if labels is None or not network.schema.classifies or self.model.mode == "independent":
            return None
        fitting, validation = (rows.batch() for rows in predicted)
        true_features = self.encoding.passed(Reading.of(self.reader.truth(labels)))
        blend = fit_blend(network.task, fitting, true_features, validation)
        if blend:
            blend.write_to(network.task)
        return blend

    def _fit_inference(
        self, network: Network, encoded: list[EncodedRows], readings: list[Reading], marginal: Tensor
    ) -> tuple[Inference, Tensor]:
        """On the CPU, where the reader is left. Also each concept's unexplained share."""
        reader = self.reader.cpu()
        has_labels = encoded[0].labels is not None
        held_out_extras = readings[1].extras.cpu()

        def labelled(part: EncodedRows, reading: Reading) -> Labelled:
            beliefs = reading.beliefs.cpu()
            truth = beliefs if part.labels is None else reader.truth(part.labels)
            return Labelled(beliefs, truth, part.y.cpu())

        def head(beliefs: Tensor, positions: Tensor) -> Tensor:
            return outputs_of(network, self.encoding, Reading(beliefs, held_out_extras[positions]))

        fitting, held_out = map(labelled, encoded, readings)
        inference = fit_inference(reader, fitting, held_out, head, network.adjacency, has_labels=has_labels)
        if not has_labels:
            return inference, torch.ones(len(marginal))
        return inference, self._unexplained(held_out, marginal)

    def _unexplained(self, rows: Labelled, marginal: Tensor) -> Tensor:
        """Each continuous concept's squared error over its variance, with a notice where that exceeds 1."""
        reader = self.reader
        encoder_loss = reader.losses(rows.beliefs, rows.truth).sum(0)
        constant_loss = reader.losses(marginal.expand_as(rows.beliefs), rows.truth).sum(0)
        poor = reader.concepts.names_where((encoder_loss > constant_loss) & ~reader.discrete)
        if poor:
            self.notices.append(
                f"The encoder predicts {listing(poor)} worse "
                "than a constant; it gives the labels' own units, so rescale large labels or train longer."
            )
        return (encoder_loss / constant_loss).nan_to_num(1).clamp(max=1)

    def _corrected_rows(self, reading: Reading, rows: EncodedRows) -> Rows:
        """The rows that the head learns from, with ``train_corrections`` of their concepts set."""
        if rows.labels is not None:
            truth = self.reader.truth(rows.labels)
            reading = reading.believing(
                randomly_corrected(reading.beliefs, truth, self.model.train_corrections)
            )
        return self._task_rows(reading, rows.y)

    def _task_rows(self, reading: Reading, y: Tensor | None) -> Rows:
        return Rows(self.encoding.schema, self.encoding.passed(reading), y)

    def _target(self, y: pd.Series) -> Tensor:
        return encode_target(self.encoding.target, y, self.encoder.device)
