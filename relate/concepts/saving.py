"""A ConceptModel to a file, and back. The file holds the encoder's weights, and never its code."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn

from relate.concepts.beliefs import Reader
from relate.concepts.encoder import Encoder
from relate.concepts.fitting import Fitted
from relate.concepts.spec import Concepts
from relate.concepts.spreading import Spreading
from relate.concepts.tabular import ConceptEncoding, as_estimator
from relate.data.records import from_record
from relate.data.target import ClassTarget, NumberTarget
from relate.errors import RelateError, listing
from relate.runtime.files import PathLike
from relate.storage import parts
from relate.storage.container import under, write_model

_STORED_APART = ("encoder", "concepts", "structure", "task", "adapter", "random_state")


def save_concept_model(model: Any, path: PathLike) -> None:
    head, fitted, encoding = model._concept_head(), model._fitted, model._encoding()
    names = [field.name for field in dataclasses.fields(model) if field.name not in _STORED_APART]
    settings = {name: getattr(model, name) for name in names} | {"random_state": model.seed_}
    if model.concept_groups:
        settings["concept_groups"] = {str(g): list(map(str, c)) for g, c in model.concept_groups.items()}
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
        "adapter": parts.plugin_record(encoding.adapter),
        "target": parts.plain(dataclasses.asdict(encoding.target)),
    }
    states = {
        "encoder": encoder,
        "reader": encoding.reader.state_dict(),
        "spreading": vars(fitted.spreading) if fitted.spreading else {},
    }
    tensors = {f"{part}.{name}": value for part, state in states.items() for name, value in state.items()}
    tensors["unexplained"] = fitted.unexplained
    write_model(path, header | plain | shared, weights | tensors)


def restore_concept_model(
    kind: type,
    header: dict[str, Any],
    tensors: dict[str, Tensor],
    encoder: nn.Module | None,
    plugins: Sequence[Any],
) -> Any:
    if encoder is None:
        raise RelateError(
            "A ConceptModel's file holds its encoder's weights but not its code; pass a module of the same "
            "shape, as in relate.load(path, encoder=...)."
        )
    settings, weights = header["settings"], under("encoder.", tensors)
    own = Encoder(encoder, settings["layer"]).module.state_dict()
    if differing := [
        n for n in own | weights if n not in own or n not in weights or own[n].shape != weights[n].shape
    ]:
        raise RelateError(
            f"The encoder differs from the saved one in {listing(differing, 5)}; build it as before."
        )
    reader = Reader(Concepts(header["concepts"], settings["concept_groups"]), settings["encoder_gives"])
    reader.load_state_dict(under("reader.", tensors))
    adapter = parts.restore_plugin("adapter", header["adapter"], plugins)
    encoding = ConceptEncoding(reader, adapter, from_record(ClassTarget | NumberTarget, header["target"]))
    restored = parts.restore_model(header, tensors, encoding, settings["random_state"], plugins)
    head = as_estimator(restored, max_steps=settings["max_steps"], batch_size=settings["batch_size"])
    state = under("spreading.", tensors)
    fitted = Fitted(head, Spreading(**state) if state else None, tensors["unexplained"])
    model = kind(
        encoder, header["concepts"], structure=head.structure, task=head.task, adapter=adapter, **settings
    )
    encoder.load_state_dict(weights)  # last, so that a file that fails to load leaves the encoder alone
    return model._keep(fitted)
