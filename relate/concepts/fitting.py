"""Fitting a ConceptModel: the graph on the concept labels, then the encoder and the task by the mode."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import joblib
import pandas as pd
import torch
from torch import Tensor, nn

from relate.concepts.beliefs import Reader
from relate.concepts.calibration import measure_graph, task_schedule
from relate.concepts.encoder import Encoder, train_encoder
from relate.concepts.examples import Example, Examples, check_count, part_of, read_examples, split_examples
from relate.concepts.settings import ConceptSettings, check_number, check_settings
from relate.concepts.spec import Concepts
from relate.concepts.spreading import Spreading
from relate.concepts.tabular import ConceptEncoding, Target, as_estimator
from relate.data.rows import Rows
from relate.data.target import ClassTarget, NumberTarget, guess_problem, target_classes
from relate.dependence.survey import Survey
from relate.errors import RelateError, listing, warn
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
    spreading: Spreading | None
    unexplained: Tensor  # [concepts]: the share of a continuous concept's variance that the encoder misses


class Fit:
    """One fit. Whatever can be refused is refused before the encoder is changed."""

    def __init__(self, model: ConceptSettings) -> None:
        check_settings(model)
        self.model, self.seed = model, ranks.from_first(lambda: choose_seed(model.random_state))
        self.encoder = Encoder(model.encoder, model.layer)
        self.reader = Reader(Concepts(model.concepts, model.concept_groups), model.encoder_gives)
        self.adapter = resolve("adapter", model.adapter, **({"passes": model.passes} if model.passes else {}))
        self.plugins = resolve("structure", model.structure), resolve("task", model.task)
        check_structure(*self.plugins, interventions=None)
        self.schedule = Schedule(model.max_steps, model.batch_size)
        self.trains = model.train_encoder and any(p.requires_grad for p in model.encoder.parameters())
        if model.mode == "joint" and not self.trains:
            raise RelateError(
                "Joint training needs an encoder to train; for a frozen one use mode='sequential'."
            )
        self.notices: list[str] = []

    def run(self, given: tuple[Any, Any, Any], validation: Any, groups: Any) -> Fitted:
        model, device = self.model, self.encoder.device
        with seeded(self.seed, device), History(model.progress) as history:
            parts, target = self._read(given, validation, groups)
            if ranks.count() > 1:
                seen = [(None if p.labels is None else p.labels.cpu().numpy(), p.y.tolist()) for p in parts]
                ranks.check_same({"labels": joblib.hash(seen), "mode": model.mode, "epochs": model.epochs})
                ranks.share_state(model.encoder)
            self.encoding = ConceptEncoding(self.reader.to(device), self.adapter, target)
            labelled = self._labelled(parts)
            marginal = self.reader.marginal(labelled[0].batch().features)
            weights = self._concept_weights(marginal)
            with self.encoder.evaluating():
                self.reader(self.encoder(next(iter(parts[1].batches(False)))[0]))
            network = Network(self.encoding.schema, *self.plugins).to(device)
            survey = Survey(labelled[0])
            settle_graph(
                network, labelled[0], labelled[1], self.schedule, history, spare_task=True, survey=survey
            )
            self.notices += network.structure.notices
            if self.trains:
                # Seeded afresh, so that the encoder does not depend on how many draws the head has made.
                with seeded(self.seed, device):
                    self._train_encoder(network, parts, weights, history)

            beliefs, truth, y = self._encode(parts[1])
            predicted = self._passed(beliefs, y)
            if model.mode == "independent":
                fitting, checking = (self._passed(rows.batch().features, rows.target) for rows in labelled)
            else:
                fitting, checking = self._passed(*self._encode(parts[0])[::2]), predicted
            finish_task(network, fitting, checking, task_schedule(network, self.schedule), history)
            graph = measure_graph(network.eval(), survey, predicted, self.encoding.classes or (), history)

            self.reader.cpu()
            settings = {"max_steps": model.max_steps, "batch_size": model.batch_size}
            fitted = FittedModel(
                network.cpu(), self.encoding, graph, history.table(), self.notices, self.seed
            )
            head = as_estimator(fitted, **settings)
            spreading, unexplained = None, torch.ones(len(marginal))
            if truth is not None:
                beliefs, truth, marginal = beliefs.cpu(), truth.cpu(), marginal.cpu()
                spreading = Spreading.fit(head, beliefs, truth, marginal)
                unexplained = self._unexplained(beliefs, truth, marginal)
        for notice in self.notices:
            warn(notice)
        return Fitted(head, spreading, unexplained)

    def _read(
        self, given: tuple[Any, Any, Any], validation: Any, groups: Any
    ) -> tuple[list[Examples], Target]:
        model, concepts = self.model, self.reader.concepts
        parts = [read_examples(concepts, model.batch_size, *given)]
        if validation is not None:
            if groups is not None:
                raise RelateError(
                    "groups decide which rows are set aside; leave them out if you pass validation."
                )
            triple = validation if isinstance(validation, tuple | list) else (validation,)
            parts.append(read_examples(concepts, model.batch_size, *triple))
            if (parts[0].labels is None) != (parts[1].labels is None):
                raise RelateError(
                    "Give concept labels for both the training and the validation rows, or neither."
                )
        if parts[0].labels is None and (self.trains or model.mode == "independent"):
            raise RelateError("Without concept labels, use mode='sequential' and train_encoder=False.")
        y = pd.concat([part.y for part in parts]).rename(parts[0].y.name)
        problem, notice = (model.problem, None) if model.problem else guess_problem(y)
        self.notices += [notice] if notice else []
        classifies = problem == "classification"
        if validation is None:
            parts = list(split_examples(parts[0], model.validation_fraction, classifies, groups, self.seed))
        if classifies:
            return parts, ClassTarget.fit(str(y.name), target_classes(y))
        target, clipped = NumberTarget.fit(str(y.name), parts[0].y)
        self.notices += clipped
        return parts, target

    def _labelled(self, parts: list[Examples]) -> list[Rows]:
        """The rows that the graph is learned from: the labels, or without any, the encoder's beliefs."""
        reader, schema, labels = self.reader, self.encoding.schema, parts[0].labels
        if labels is None:
            self.notices.append("With no concept labels, the graph is between the encoder's own predictions.")
            if not reader.discrete.all():
                reader.follow(reader.to_labels(self._encode(parts[0])[0]))
            return [Rows(schema, *self._encode(part)[::2]) for part in parts]
        if bare := [reader.concepts.names[j] for j in labels.isnan().all(0).nonzero()[:, 0].tolist()]:
            raise RelateError(
                f"No fitting row has a label for {listing(bare)}; label some, or drop the concept."
            )
        reader.follow(labels)
        return [Rows(schema, reader.of_labels(part.labels), self._target(part.y)) for part in parts]  # type: ignore[arg-type]

    def _concept_weights(self, marginal: Tensor) -> Tensor:
        """The weight of each concept's loss for each of its values, ``[concepts, width]``."""
        given, concepts, weights = self.model.concept_weights, self.reader.concepts, torch.ones_like(marginal)
        if isinstance(given, Mapping):
            for name, weight in given.items():
                check_number(f"The weight of {name!r}", weight)
                weights[concepts.position(name)] = weight
        elif given == "balanced":
            seen = (marginal > 0).sum(1, keepdim=True)
            weights = (1 / (seen * marginal)).where(self.reader.discrete[:, None] & (marginal > 0), 1)
        elif given is not None:
            raise RelateError(f"concept_weights must be 'balanced' or map names to weights, not {given!r}.")
        return weights

    def _train_encoder(
        self, network: Network, parts: list[Examples], weights: Tensor, history: History
    ) -> None:
        model, reader, joint = self.model, self.reader, self.model.mode == "joint"

        def losses(example: Example, part: slice) -> dict[str, Tensor]:
            inputs, labels, y = example
            assert labels is not None
            truth = reader.of_labels(labels)
            # Labels are counted over the whole batch, so that the ranks' losses average to the batch's.
            labelled = (truth[..., -1] == 0).sum().clamp(min=1) * (len(truth[part]) / len(truth))
            beliefs, truth = reader(self.encoder(part_of(inputs, part))), truth[part]
            weight = (truth * weights).sum(2).where(reader.discrete, weights[:, 0])
            concepts = (reader.losses(beliefs, truth) * weight).sum() / labelled
            if not joint:
                return {"concepts": concepts}
            outputs = network(self.adapter.features(beliefs, network.schema))
            task = network.task_losses(outputs, self._target(y)[part]).mean()
            return {"concepts": model.joint_weight * concepts, "task": task}

        assert network.task is not None
        modules, rates = nn.ModuleList([model.encoder]), [model.learning_rate]
        if joint:
            network.log_variance.data.zero_()
            modules.append(network.task)
            rates.append(task_schedule(network, self.schedule).learning_rate)
        descents = [Descent(module.parameters(), rate) for module, rate in zip(modules, rates, strict=True)]
        train_encoder(modules, descents, losses, parts[0], parts[1], model.epochs, history, network.adjacency)

    def _encode(self, examples: Examples) -> tuple[Tensor, Tensor | None, Tensor]:
        """The encoder's beliefs, the labels' and the targets, from one pass, so that they match."""
        beliefs, truth, targets = [], [], []
        with self.encoder.evaluating():
            for inputs, labels, y in examples.batches(False):
                beliefs.append(self.reader(self.encoder(inputs)))
                check_count(len(y), beliefs[-1], "the encoder's outputs")
                truth += [] if labels is None else [self.reader.of_labels(labels)]
                targets.append(y)
        return torch.cat(beliefs), torch.cat(truth) if truth else None, self._target(pd.concat(targets))

    def _passed(self, beliefs: Tensor, y: Tensor | None) -> Rows:
        return Rows(self.encoding.schema, self.adapter.features(beliefs, self.encoding.schema), y)

    def _target(self, y: pd.Series) -> Tensor:
        return torch.from_numpy(self.encoding.target.encode(y)).to(self.encoder.device)

    def _unexplained(self, beliefs: Tensor, truth: Tensor, marginal: Tensor) -> Tensor:
        """Each continuous concept's squared error over its variance, with a notice where that exceeds 1."""
        own, plain = (self.reader.losses(b, truth).sum(0) for b in (beliefs, marginal.expand_as(beliefs)))
        poor = ((own > plain) & ~self.reader.discrete).nonzero()[:, 0].tolist()
        if poor:
            self.notices.append(
                f"The encoder predicts {listing(self.reader.concepts.names[j] for j in poor)} worse "
                "than a constant; it gives the labels' own units, so rescale large labels or train longer."
            )
        return (own / plain).nan_to_num(1).clamp(max=1)
