"""The concept bottleneck and the concept embedding model of pytorch-concepts (PyC), as plain modules.

PyC's models answer queries about named variables. They group concepts of one kind into "plates", and their
predictors take the concepts plate by plate, which need not be the order of the annotations.
"""

import sys
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from relate import RelateError


def is_pyc_model(model: nn.Module) -> bool:
    """It never imports the library: whoever has such a model has done so already."""
    pyc = sys.modules.get("torch_concepts.nn")
    return pyc is not None and isinstance(model, pyc.BaseModel)


class TaskHead(nn.Module):
    """One task's outputs, from the concepts in the order of the annotations."""

    def __init__(self, predictor: nn.Module, plate_order: list[int], outputs: list[int]) -> None:
        super().__init__()
        self.predictor = predictor
        self.plate_order = plate_order
        self.outputs = outputs

    def forward(self, concepts: Tensor) -> Tensor:
        return self.predictor(concepts[:, self.plate_order])[:, self.outputs]


class EmbeddingTaskHead(TaskHead):
    def forward(self, concepts: Tensor, embeddings: Tensor) -> Tensor:  # type: ignore[override]
        order = self.plate_order
        return self.predictor(concepts[:, order], embeddings[:, order])[:, self.outputs]


class PlainModel(nn.Module):
    """Takes the inputs alone, and gives the concepts' logits. It shares the weights of PyC's model."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model
        self.names = list(model.intermediate_concept_names)
        parents = model.pgm.factors[model.pgm.resolve(model.task_names[0]).name].parents
        self.plates = [parent for parent in parents if parent.variable_type == "concept"]
        self.embedding_names = [parent.name for parent in parents if parent.variable_type == "embedding"]

        by_plate = [name for plate in self.plates for name in plate.members]
        self.annotation_order = self._columns(self.names, among=by_plate)
        plate_order = self._columns(by_plate, among=self.names)
        self.embeddings = nn.Identity()  # gives them a layer of their own, for relate to read
        self.heads = nn.ModuleList(self._head(task, plate_order) for task in model.task_names)
        self.training = model.training

    def forward(self, inputs: Tensor) -> Tensor:
        answer = self.model(query=[*self.names, *self.embedding_names], input=inputs)
        outputs = [answer.params[self._quantity(name)][name].tensor for name in self.names]
        if self.embedding_names:
            flat = torch.cat([answer.value[name].tensor for name in self.embedding_names], 1)
            self.embeddings(flat.unflatten(1, (-1, self.model.embedding_size))[:, self.annotation_order])
        return torch.cat(outputs, 1)

    def kind(self, name: str) -> str | list[str]:
        """A concept's or a task's kind, as relate writes it."""
        concept = self.model.concept_annotations.concept(name)
        return list(concept.states) if concept.type == "categorical" else concept.type

    def _quantity(self, name: str) -> str:
        return "loc" if self.kind(name) == "continuous" else "logits"

    def _columns(self, names: list[str], *, among: list[str]) -> list[int]:
        """Where the named variables' columns are in a tensor that holds those of ``among``."""
        annotations = self.model.concept_annotations
        owners = [name for name in among for _ in range(annotations.concept(name).cardinality)]
        return [column for name in names for column, owner in enumerate(owners) if owner == name]

    def _head(self, task: str, plate_order: list[int]) -> TaskHead:
        plate = self.model.pgm.resolve(task)
        predictor = self.model.pgm.factors[plate.name].parametrization[self._quantity(task)]
        head = EmbeddingTaskHead if self.embedding_names else TaskHead
        return head(predictor, plate_order, self._columns([task], among=list(plate.members)))


def unwrap(model: Any, given: Mapping[str, Any]) -> dict[str, Any]:
    """As ``Adapter.unwrap``. ``head`` is a task's name, and by default that of the model's only task."""
    _check_model(model)
    plain = PlainModel(model)
    _check_arguments(plain, given)
    arguments = {**given, "encoder": plain}
    if not isinstance(given.get("concepts"), Mapping):
        arguments["concepts"] = {name: plain.kind(name) for name in plain.names}

    tasks = list(model.task_names)
    task = given.get("head", tasks[0])
    if task is None:
        return arguments
    if task not in tasks or ("head" not in given and len(tasks) > 1):
        raise RelateError(
            f"The {type(model).__name__} has the tasks {tasks}; name one as head to keep its predictor, "
            "or pass head=None to fit a new one."
        )
    return arguments | {
        "head": f"heads.{tasks.index(task)}",
        "embeddings": "embeddings" if plain.embedding_names else None,
        "passes": _passes(model),
        "problem": "regression" if plain.kind(task) == "continuous" else "classification",
    }


def _check_model(model: Any) -> None:
    pyc = sys.modules["torch_concepts.nn"]
    is_known = isinstance(model, pyc.ConceptBottleneckModel | pyc.ConceptEmbeddingModel)
    if not is_known or model.param_for_discrete_var != "logits":
        raise RelateError(
            "Of pytorch-concepts' models, relate can attach a ConceptBottleneckModel and a "
            f"ConceptEmbeddingModel with logits, and not the layer 'pgm' of this {type(model).__name__}; "
            "attach a module whose forward(inputs) queries it and returns the concepts' logits."
        )


def _check_arguments(plain: PlainModel, given: Mapping[str, Any]) -> None:
    for setting in ("layer", "embeddings"):
        if given.get(setting) is not None:
            raise RelateError(
                f"The layers of a {type(plain.model).__name__} are known, so {given[setting]!r} need not be "
                f"named; leave {setting} out, as in ConceptModel.attach(model)."
            )
    if given.get("concepts") is not None and list(given["concepts"]) != plain.names:
        raise RelateError(f"The model's concepts are {plain.names}; give them in that order, or none.")


def _passes(model: Any) -> str:
    """What the model's engine hands from the concepts to the tasks, when it is not training."""
    pyc = sys.modules["torch_concepts.nn"]
    engine = model.eval_inference
    if isinstance(engine, pyc.DeterministicInference):
        return "probabilities"
    if isinstance(engine, pyc.MAPForwardInference):
        return "hard"
    raise RelateError(
        f"The layer 'eval_inference' is a {type(engine).__name__}, whose predictions relate cannot repeat; "
        "call model.setup_inference(DeterministicInference) first, or pass head=None to fit a new head."
    )
