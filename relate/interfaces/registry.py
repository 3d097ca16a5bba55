"""Finding plugins by name."""

import functools
from importlib.metadata import EntryPoint, entry_points
from typing import Any, TypeVar

import pluggy

from relate.errors import RelateError, listing, warn
from relate.interfaces import hooks
from relate.interfaces.plugin import Plugin, name_of, yields_name

KINDS = ("structure", "task", "explainer", "adapter", "section", "model")
#: The distribution that relate and its default plugins are installed from.
OWN_PROVIDER = "relate-dgap"

PluginClass = TypeVar("PluginClass", bound=type[Plugin])


class Registry:
    """Plugin classes by kind and name.

    Parameters
    ----------
    installed : bool
        Load every package that has an entry point in the group ``relate``.

    Attributes
    ----------
    failures : dict
        Why each provider that could not be loaded failed.
    """

    def __init__(self, *, installed: bool = True) -> None:
        self.failures: dict[str, str] = {}
        self._gate_searches: dict[str, Any] = {}
        self._offers: dict[str, dict[str, dict[str, type[Plugin]]]] = {kind: {} for kind in KINDS}
        # Python lists entry points in the order in which it finds their packages. Nothing may depend on that.
        entries = sorted(entry_points(group="relate"), key=_loading_order) if installed else []
        for entry in entries:
            provider = _provider(entry)
            try:
                self.add_hooks(entry.load(), provider)
            except (Exception, SystemExit) as error:
                source = f"{provider} ({entry.value})"
                self.failures[source] = f"{type(error).__name__}: {error}"
                warn(f"The plugins of {source} failed to load and are left out: {self.failures[source]}")

    def add_hooks(self, namespace: object, provider: str) -> None:
        """Add all that the hooks of a module or object return; if one of them fails, add nothing."""
        manager = pluggy.PluginManager("relate")
        manager.add_hookspecs(hooks)
        manager.register(namespace, provider)
        manager.check_pending()
        offered = [
            _checked(plugin, kind)
            for kind in KINDS
            for plugins in getattr(manager.hook, f"relate_{kind}s")()
            for plugin in plugins
        ]
        if (search := manager.hook.relate_gate_search()) is not None:
            self._gate_searches[provider] = search
        # A clash is kept and raised when the name is asked for, so that the other names still work.
        for plugin in offered:
            offers = self._offers[plugin.kind].setdefault(name_of(plugin), {})
            if plugin not in offers.values():
                offers[f"{provider} ({_origin(plugin)})" if provider in offers else provider] = plugin

    def register(self, plugin: PluginClass) -> PluginClass:
        """Add one class. Defining the same class again, as a notebook cell does, replaces it."""
        _checked(plugin)
        name, origin = name_of(plugin), _origin(plugin)
        offers = self._offers[plugin.kind].setdefault(name, {})
        if plugin not in offers.values():
            if others := [p for p, other in offers.items() if p != origin and not yields_name(other)]:
                raise _clash(plugin.kind, name, [*others, origin])
            offers[origin] = plugin
        return plugin

    def providers(self, kind: str) -> dict[str, list[str]]:
        """Each known name of a kind, with who provides it: the defaults first, then the others by name."""
        defaults = self._defaults(kind)
        others = sorted(name for name in self._offers[kind] if name not in defaults)
        return {name: list(self._claims(kind, name)) for name in [*defaults, *others]}

    def get(self, kind: str, name: str) -> type[Plugin]:
        """The class registered under a name."""
        offers = self._claims(kind, name)
        if not offers:
            failed = f" (failed to load: {listing(self.failures)})" if self.failures else ""
            known = listing(sorted(self._offers[kind]), most=100) or "none"
            raise RelateError(f"There is no {kind} named {name!r}; the known ones are {known}{failed}.")
        if len(offers) > 1:
            raise _clash(kind, name, list(offers))
        return next(iter(offers.values()))

    def _defaults(self, kind: str) -> dict[str, type[Plugin]]:
        """relate's own plugins by name, in the order of their hook. One that yielded its name is not here."""
        claims = {name: self._claims(kind, name) for name in self._offers[kind]}
        return {name: offers[OWN_PROVIDER] for name, offers in claims.items() if OWN_PROVIDER in offers}

    def _claims(self, kind: str, name: str) -> dict[str, type[Plugin]]:
        return self._offered(kind, name, yielding=False) or self._offered(kind, name, yielding=True)

    def _offered(self, kind: str, name: str, *, yielding: bool) -> dict[str, type[Plugin]]:
        offers = self._offers[kind].get(name, {})
        return {provider: plugin for provider, plugin in offers.items() if yields_name(plugin) == yielding}


@functools.cache
def default_registry() -> Registry:
    return Registry()


def gate_search() -> Any:
    """The one installed search for gates."""
    searches = default_registry()._gate_searches
    if len(searches) != 1:
        raise RelateError(
            "A structure with gates and no train_graph needs one package with the hook relate_gate_search; "
            f"found: {listing(searches) or 'none'}."
        )
    return next(iter(searches.values()))


def register(plugin: PluginClass) -> PluginClass:
    """Make a plugin class known by its name in this process. Works as a decorator."""
    return default_registry().register(plugin)


def resolve(kind: str, plugin: object, /, **settings: Any) -> Any:
    """A plugin object from a name, a class or an object, with some settings changed."""
    if isinstance(plugin, str):
        plugin = default_registry().get(kind, plugin)
    if isinstance(plugin, type):
        cls = _checked(plugin, kind)
        cls._check_setting_names(settings)
        return cls(**settings)
    if not isinstance(plugin, Plugin) or plugin.kind != kind:
        raise RelateError(f"The {kind} must be a name or a {_interface(kind)}, not {plugin!r}.")
    return plugin.replace(**settings) if settings else plugin


def _provider(entry: EntryPoint) -> str:
    return entry.dist.name if entry.dist else entry.name


def _loading_order(entry: EntryPoint) -> tuple[bool, str, str]:
    return _provider(entry) != OWN_PROVIDER, _provider(entry), entry.name


def _checked(plugin: object, kind: str | None = None) -> type[Plugin]:
    kinds = KINDS if kind is None else (kind,)
    if isinstance(plugin, type) and issubclass(plugin, Plugin) and getattr(plugin, "kind", None) in kinds:
        return plugin
    raise RelateError(f"{plugin!r} is not a subclass of {' or '.join(map(_interface, kinds))}.")


def _interface(kind: str) -> str:
    return "relate.ModelLibrary" if kind == "model" else f"relate.{kind.title()}"


def _origin(plugin: type) -> str:
    return f"{plugin.__module__}.{plugin.__qualname__}"


def _clash(kind: str, name: str, providers: list[str]) -> RelateError:
    return RelateError(
        f"The {kind} name {name!r} is claimed by both {' and '.join(providers)}; rename or uninstall one."
    )
