"""A ConceptModel to a file, and back. The file holds the encoder's weights, and never its code."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn

from relate.concepts.corrections.posterior import Inference
from relate.concepts.corrections.spreading import Spreading
from relate.concepts.encoder.beliefs import Reader
from relate.concepts.encoder.diagnosis import name_in
from relate.concepts.encoder.running import Encoder
from relate.concepts.fitting import Fitted
from relate.concepts.heads.linear_start import LinearStart
from relate.concepts.heads.own_head import OwnHead, find_head
from relate.concepts.heads.tabular import ConceptEncoding, as_estimator
from relate.concepts.spec import Concepts
from relate.data.records import from_record
from relate.data.target import ClassTarget, NumberTarget
from relate.errors import RelateError, listing
from relate.model.network import Network
from relate.runtime.files import PathLike
from relate.storage import parts
from relate.storage.container import under, write_model

_STORED_APART = ("encoder", "head", "concepts", "structure", "task", "adapter", "random_state")


def save_concept_model(model: Any, path: PathLike) -> None:
    head = model._concept_head()
    encoding = model._encoding()
    try:
        description = parts.plain({"settings": _settings_record(model), "concepts": encoding.concepts.kinds})
    except (TypeError, ValueError) as error:
        raise RelateError(f"Cannot save the model: {error}; use text or numbers as categories.") from error
    tensors = _concept_tensors(model.encoder, encoding, model._fitted)
    head_header, head_tensors = parts.model_record(head._model)
    header = {
        "model": "concepts",
        "reads": encoding.reader.gives,
        "linear_start": isinstance(head.network_.task, LinearStart),
        "adapter": parts.plugin_record(encoding.adapter),
        "target": parts.plain(dataclasses.asdict(encoding.target)),
    }
    write_model(path, header | description | head_header, head_tensors | tensors)


def restore_concept_model(
    kind: type,
    header: dict[str, Any],
    tensors: dict[str, Tensor],
    encoder: nn.Module | None,
    own_head: nn.Module | None,
    plugins: Sequence[Any],
) -> Any:
    """A model of the class ``kind``. The saved weights go into the user's encoder, and any head."""
    if encoder is None:
        raise RelateError(
            "A ConceptModel's file holds its encoder's weights but not its code; pass a module of the same "
            "shape, as in relate.load(path, encoder=...)."
        )
    settings = header["settings"]
    encoder_weights = under("encoder.", tensors)
    head_weights = under("network.task.head.", tensors)
    encoding = _restore_encoding(header, tensors, plugins)
    if unwrapped := encoding.adapter.unwrap(encoder, {"head": None}):
        encoder = unwrapped["encoder"]
    _check_like("encoder", encoder, encoder_weights)

    _check_own_head(settings.get("head"), own_head, head_weights)
    if settings.get("head") is True:
        settings["head"] = own_head
    if settings.get("head") is not None:
        plugins = [*plugins, OwnHead(find_head(encoder, settings["head"]), encoding.reader)]
    head = _restore_head(header, tensors, encoding, plugins)
    fitted = Fitted(head, _restore_spreading(tensors), tensors["unexplained"])

    plugin_settings = {"structure": head.structure, "adapter": encoding.adapter}
    if not isinstance(head.task, OwnHead):
        plugin_settings["task"] = head.task
    model = kind(encoder, header["concepts"], **plugin_settings, **settings)
    Encoder(model, encoding.concepts)  # refuses an encoder that lacks the named layers

    # Last, so that a file that fails to load leaves the user's modules alone.
    encoder.load_state_dict(encoder_weights)
    if own_head is not None:
        own_head.load_state_dict(head_weights)
    return model._keep(fitted)


def _settings_record(model: Any) -> dict[str, Any]:
    """A user's head is recorded by its name in the encoder, or as True if it is a module apart."""
    names = [field.name for field in dataclasses.fields(model) if field.name not in _STORED_APART]
    settings = {name: getattr(model, name) for name in names}
    settings["random_state"] = model.seed_
    if model.concept_groups:
        groups = model.concept_groups.items()
        settings["concept_groups"] = {str(group): list(map(str, members)) for group, members in groups}
    if model.head is not None:
        name = name_in(model.encoder, find_head(model.encoder, model.head))
        settings["head"] = True if name is None else name
    return settings


def _concept_tensors(encoder: nn.Module, encoding: ConceptEncoding, fitted: Fitted) -> dict[str, Tensor]:
    """All the tensors but the head's."""
    states = {"encoder": encoder.state_dict(), "reader": encoding.reader.state_dict()}
    if odd := [name for name, value in states["encoder"].items() if not isinstance(value, Tensor)]:
        raise RelateError(
            f"Cannot save the model: the encoder's state holds {listing(odd)}, which is no tensor."
        )
    if isinstance(fitted.spreading, Inference):
        states["inference"] = fitted.spreading.state_dict()
    elif fitted.spreading is not None:
        states["spreading"] = fitted.spreading.state_dict()

    tensors = {f"{part}.{name}": value for part, state in states.items() for name, value in state.items()}
    tensors["unexplained"] = fitted.unexplained
    if encoding.typical.numel():
        tensors["typical"] = encoding.typical
    return tensors


def _restore_encoding(
    header: dict[str, Any], tensors: dict[str, Tensor], plugins: Sequence[Any]
) -> ConceptEncoding:
    settings = header["settings"]
    concepts = Concepts(header["concepts"], settings["concept_groups"])
    reader = Reader(concepts, header.get("reads", settings["encoder_gives"]))
    reader.load_state_dict(under("reader.", tensors))
    adapter = parts.restore_plugin("adapter", header["adapter"], plugins)
    target = from_record(ClassTarget | NumberTarget, header["target"])
    return ConceptEncoding(reader, adapter, target, tensors.get("typical"))


def _restore_head(
    header: dict[str, Any], tensors: dict[str, Tensor], encoding: ConceptEncoding, plugins: Sequence[Any]
) -> Any:
    def add_linear_start(network: Network) -> None:
        if header.get("linear_start"):
            network.task = LinearStart(network).eval()

    settings = header["settings"]
    restored = parts.restore_model(
        header, tensors, encoding, settings["random_state"], plugins, add_linear_start
    )
    return as_estimator(restored, max_steps=settings["max_steps"], batch_size=settings["batch_size"])


def _restore_spreading(tensors: dict[str, Tensor]) -> Inference | Spreading | None:
    if state := under("inference.", tensors):
        return Inference(state)
    if state := under("spreading.", tensors):
        return Spreading(**state)
    return None


def _check_own_head(recorded: str | bool | None, given: nn.Module | None, weights: dict[str, Tensor]) -> None:
    if recorded is None and given is not None:
        raise RelateError("This model was saved with relate's own head; leave head out.")
    if recorded is True:
        if given is None:
            raise RelateError(
                "This model has a head of your own; pass a module like it, as in "
                "relate.load(path, encoder=..., head=...)."
            )
        _check_like("head", given, weights)


def _check_like(what: str, module: Any, weights: dict[str, Tensor]) -> None:
    """Refuse a module whose tensors differ from the saved ones in name or in shape."""
    if not isinstance(module, nn.Module):
        raise RelateError(f"The {what} must be an nn.Module, not a {type(module).__name__}.")
    own = module.state_dict()
    matching = {name for name in own.keys() & weights.keys() if own[name].shape == weights[name].shape}
    differing = [name for name in own | weights if name not in matching]
    if differing:
        raise RelateError(
            f"The {what} differs from the saved one in {listing(differing, 5)}; build it as before."
        )
