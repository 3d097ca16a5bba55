"""The settings of a ConceptModel, which describes them."""

import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from torch import nn

from relate.concepts.spec import ConceptsLike
from relate.errors import RelateError, listing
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


def check_settings(model: ConceptSettings) -> None:
    if model.mode not in MODES:
        raise RelateError(f"mode must be one of {listing(MODES)}, not {model.mode!r}.")
    if model.head is not None and model.mode != "sequential":
        raise RelateError("With head, neither the head nor the encoder is trained; leave mode out.")
    if model.embeddings is not None and model.head is None:
        raise RelateError("Only the model's own head can read its embeddings; pass that too, as head.")
    if model.batch_keys is not None and (isinstance(model.batch_keys, str) or len(model.batch_keys) != 3):
        raise RelateError("batch_keys must be three: the keys of the inputs, the concept labels and y.")
    if model.problem not in (None, "classification", "regression"):
        raise RelateError(f"problem must be 'classification' or 'regression', not {model.problem!r}.")
    if not isinstance(model.epochs, numbers.Integral) or model.epochs < 1:
        raise RelateError(f"epochs must be a whole number from 1 up, not {model.epochs!r}.")
    if not isinstance(model.validation_fraction, numbers.Real) or not 0 < model.validation_fraction < 1:
        raise RelateError(f"validation_fraction must be between 0 and 1, not {model.validation_fraction!r}.")
    Schedule(learning_rate=model.learning_rate)
    check_number("joint_weight", model.joint_weight)


def check_number(what: str, value: Any) -> None:
    if not isinstance(value, numbers.Real) or not 0 <= float(value) < math.inf:
        raise RelateError(f"{what} must be a number from 0 up, not {value!r}.")
