"""The settings of a ConceptModel, which describes them."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field

from torch import nn

from relate.concepts.spec import ConceptsLike
from relate.data.target import check_problem
from relate.errors import RelateError, check_number, listing
from relate.interfaces.adapter import Adapter
from relate.interfaces.structure import Structure
from relate.interfaces.task import Task
from relate.training.steps import Schedule

MODES = ("independent", "sequential", "joint")


@dataclass(eq=False)
class ConceptSettings:
    encoder: nn.Module = field(repr=False)
    concepts: ConceptsLike = field(repr=False)
    _: KW_ONLY
    mode: str = "sequential"
    head: nn.Module | str | None = field(default=None, repr=False)
    passes: str | None = None
    structure: str | Structure = "dgap"
    task: str | Task = "gat"
    adapter: str | Adapter = "concept-bottleneck"
    concept_groups: Mapping[str, Sequence[str]] | None = field(default=None, repr=False)
    concept_weights: str | Mapping[str, float] | None = None
    joint_weight: float = 5.0
    layer: str | None = None
    embeddings: str | Sequence[str] | None = None
    encoder_output: int | str | None = None
    batch_keys: Sequence[int | str | None] | None = None
    encoder_gives: str = "logits"
    train_encoder: bool = True
    problem: str | None = None
    epochs: int = 100
    learning_rate: float = 0.003
    max_steps: int | None = None
    batch_size: int = 128
    validation_fraction: float = 0.15
    random_state: int | None = None
    progress: bool | str = "auto"
    train_corrections: float = 0.0


def check_settings(model: ConceptSettings) -> None:
    if model.mode not in MODES:
        raise RelateError(f"mode must be one of {listing(MODES)}, not {model.mode!r}.")
    if model.head is not None and model.mode != "sequential":
        raise RelateError("With head, neither the head nor the encoder is trained; leave mode out.")
    if model.embeddings is not None and model.head is None:
        raise RelateError("Only the model's own head can read its embeddings; pass that too, as head.")
    if model.batch_keys is not None and (isinstance(model.batch_keys, str) or len(model.batch_keys) != 3):
        raise RelateError("batch_keys must be three: the keys of the inputs, the concept labels and y.")
    if model.problem is not None:
        check_problem(model.problem)
    check_number("epochs", model.epochs, whole=True, least=1)
    check_number("validation_fraction", model.validation_fraction, most=1, strict=True)
    Schedule(learning_rate=model.learning_rate)  # it checks the rate as the estimators do
    check_number("joint_weight", model.joint_weight)
    check_number("train_corrections", model.train_corrections, most=1)
    if model.train_corrections and model.head is not None:
        raise RelateError("With head, the head is not trained; leave train_corrections out.")
    if model.train_corrections and model.mode == "independent":
        raise RelateError(
            "In independent mode the head learns from the labels alone; leave train_corrections out."
        )
