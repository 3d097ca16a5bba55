"""The state of the objects that a phase of training changes, taken out and put back in place."""

from typing import Any, ClassVar

from torch import Tensor


class Stateful:
    """An object whose state is some of its attributes."""

    state: ClassVar[tuple[str, ...]]

    def state_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.state}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        for name in self.state:
            setattr(self, name, saved[name])


def capture(part: Any) -> Any:
    """The state of a part: a tensor, anything with a ``state_dict``, or a list of parts."""
    if isinstance(part, list):
        return [capture(item) for item in part]
    return part if isinstance(part, Tensor) else part.state_dict()


def restore(part: Any, saved: Any) -> None:
    """Put back, in place, the state that ``capture(part)`` gave."""
    if isinstance(part, list):
        for item, state in zip(part, saved, strict=True):
            restore(item, state)
    elif isinstance(part, Tensor):
        part.data.copy_(saved)
    else:
        part.load_state_dict(saved)
