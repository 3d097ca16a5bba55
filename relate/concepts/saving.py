"""A ConceptModel to a file, and back. The file holds the encoder's weights, and never its code."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn

from relate.concepts.corrections.inference import Inference
from relate.concepts.corrections.spreading import Spreading
from relate.concepts.encoder.beliefs import Reader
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
    head, fitted, encoding = model._concept_head(), model._fitted, model._encoding()
    names = [field.name for field in dataclasses.fields(model) if field.name not in _STORED_APART]
    settings = {name: getattr(model, name) for name in names} | {"random_state": model.seed_}
    if model.concept_groups:
        settings["concept_groups"] = {str(g): list(map(str, c)) for g, c in model.concept_groups.items()}
    if model.head is not None:
        own = find_head(model.encoder, model.head)
        settings["head"] = next((name for name, part in model.encoder.named_modules() if part is own), True)
    encoder = model.encoder.state_dict()
    try:
        plain = parts.plain({"settings": settings, "concepts": encoding.concepts.kinds})
    except (TypeError, ValueError) as error:
        raise RelateError(f"Cannot save the model: {error}; use text or numbers as categories.") from error
    if odd := [name for name, value in encoder.items() if not isinstance(value, Tensor)]:
        raise RelateError(
            f"Cannot save the model: the encoder's state holds {listing(odd)}, which is no tensor."
        )
    shared, weights = parts.model_record(head._model)
    header = {
        "model": "concepts",
        "reads": encoding.reader.gives,
        "linear_start": isinstance(head.network_.task, LinearStart),
        "adapter": parts.plugin_record(encoding.adapter),
        "target": parts.plain(dataclasses.asdict(encoding.target)),
    }
    states = {
        "encoder": encoder,
        "reader": encoding.reader.state_dict(),
    }
    if fitted.spreading is not None:
        part = "inference" if isinstance(fitted.spreading, Inference) else "spreading"
        states[part] = fitted.spreading.state_dict()
    tensors = {f"{part}.{name}": value for part, state in states.items() for name, value in state.items()}
    tensors["unexplained"] = fitted.unexplained
    if encoding.typical.numel():
        tensors["typical"] = encoding.typical
    write_model(path, header | plain | shared, weights | tensors)


def restore_concept_model(
    kind: type,
    header: dict[str, Any],
    tensors: dict[str, Tensor],
    encoder: nn.Module | None,
    own: nn.Module | None,
    plugins: Sequence[Any],
) -> Any:
    if encoder is None:
        raise RelateError(
            "A ConceptModel's file holds its encoder's weights but not its code; pass a module of the same "
            "shape, as in relate.load(path, encoder=...)."
        )
    settings, weights = header["settings"], under("encoder.", tensors)
    _check_like("encoder", encoder, weights)
    concepts = Concepts(header["concepts"], settings["concept_groups"])
    reader = Reader(concepts, header.get("reads", settings["encoder_gives"]))
    reader.load_state_dict(under("reader.", tensors))
    adapter = parts.restore_plugin("adapter", header["adapter"], plugins)
    target = from_record(ClassTarget | NumberTarget, header["target"])
    encoding = ConceptEncoding(reader, adapter, target, tensors.get("typical"))
    head_weights = under("network.task.head.", tensors)
    if settings.get("head") is True:
        if own is None:
            raise RelateError(
                "This model has a head of your own; pass a module like it, as in "
                "relate.load(path, encoder=..., head=...)."
            )
        _check_like("head", own, head_weights)
        settings["head"] = own
    elif own is not None and settings.get("head") is None:
        raise RelateError("This model was saved with relate's own head; leave head out.")
    if settings.get("head") is not None:
        plugins = [*plugins, OwnHead(find_head(encoder, settings["head"]), reader)]

    def extend(network: Network) -> None:
        if header.get("linear_start"):
            network.task = LinearStart(network).eval()

    restored = parts.restore_model(header, tensors, encoding, settings["random_state"], plugins, extend)
    head = as_estimator(restored, max_steps=settings["max_steps"], batch_size=settings["batch_size"])
    inference, older = under("inference.", tensors), under("spreading.", tensors)
    spreading = Inference(inference) if inference else Spreading(**older) if older else None
    task = {} if isinstance(head.task, OwnHead) else {"task": head.task}
    model = kind(encoder, header["concepts"], structure=head.structure, adapter=adapter, **task, **settings)
    Encoder(model, concepts)
    encoder.load_state_dict(weights)  # last, so that a file that fails to load leaves the encoder alone
    if own is not None:
        own.load_state_dict(head_weights)
    return model._keep(Fitted(head, spreading, tensors["unexplained"]))


def _check_like(what: str, module: Any, weights: dict[str, Tensor]) -> None:
    if not isinstance(module, nn.Module):
        raise RelateError(f"The {what} must be an nn.Module, not a {type(module).__name__}.")
    own = module.state_dict()
    if differing := [
        n for n in own | weights if n not in own or n not in weights or own[n].shape != weights[n].shape
    ]:
        raise RelateError(
            f"The {what} differs from the saved one in {listing(differing, 5)}; build it as before."
        )
