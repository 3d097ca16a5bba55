"""What all plugins share: a name, and frozen settings."""

import dataclasses
from collections.abc import Mapping
from typing import Any, ClassVar, Self

from relate.errors import RelateError, check_number, listing


@dataclasses.dataclass(frozen=True)
class Plugin:
    """A frozen settings object. A subclass with settings is a ``@dataclass(frozen=True)``."""

    kind: ClassVar[str]
    #: What users call it, as in ``task="linear"``. It is not inherited; by default it is the class's name.
    name: ClassVar[str]
    #: For each setting that was added later, the value that a model saved without it had.
    former_defaults: ClassVar[Mapping[str, Any]] = {}
    #: For a default that came after the first release: any other plugin of its name takes its place.
    yields_name: ClassVar[bool] = False

    #: For a plugin's own settings, as in ``self.check_number("hidden", self.hidden, whole=True, least=1)``.
    check_number = staticmethod(check_number)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The settings by name, as scikit-learn asks for them."""
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def replace(self, **settings: Any) -> Self:
        """A copy with some settings changed."""
        self._check_setting_names(settings)
        return dataclasses.replace(self, **settings)

    @classmethod
    def _check_setting_names(cls, settings: dict[str, Any]) -> None:
        known = [field.name for field in dataclasses.fields(cls)]
        if unknown := [name for name in settings if name not in known]:
            offer = f"its settings are {listing(known)}" if known else "it has no settings"
            raise RelateError(f"The {cls.kind} {name_of(cls)!r} has no setting {listing(unknown)}; {offer}.")


def name_of(plugin: Plugin | type[Plugin]) -> str:
    """The plugin's own name. One that is only inherited would pass a subclass off as its parent."""
    cls = plugin if isinstance(plugin, type) else type(plugin)
    return str(vars(cls).get("name", cls.__name__))


def yields_name(plugin: Plugin | type[Plugin]) -> bool:
    """Like the name, this is not inherited."""
    return bool(vars(plugin if isinstance(plugin, type) else type(plugin)).get("yields_name"))
