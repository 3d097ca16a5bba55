"""The public names, parameters and flags of the installed relate. Run it on a release to record them."""

import inspect
import json

import typer

import relate
import relate_plugins
from relate.cli.commands import app


def parameters(function):
    """Each one's name, kind and default. A default that is no plain value is only marked as present."""

    def default(value):
        plain = value is None or isinstance(value, str | int | float | tuple)
        return "required" if value is inspect.Parameter.empty else repr(value) if plain else "optional"

    listed = inspect.signature(function).parameters.values()
    return [f"{p.name} {p.kind.name} {default(p.default)}" for p in listed]


def members(name, value):
    found = {name: parameters(value) if inspect.isfunction(value) else []}
    if inspect.isclass(value):
        ours = [base for base in value.__mro__ if base.__module__.startswith("relate")]
        for member in {member for base in ours for member in vars(base)}:
            if member == "__init__" or not member.startswith("_"):
                part = getattr(value, member, None)
                callable_ = inspect.isfunction(part) or inspect.ismethod(part)
                found[f"{name}.{member}"] = parameters(part) if callable_ else []
    return found


def surface():
    plugins = [name for name, value in vars(relate_plugins).items() if inspect.isclass(value)]
    python = {}
    for module, names in [
        (relate, relate.__all__),
        (relate.testing, relate.testing.__all__),
        (relate_plugins, plugins),
    ]:
        for name in names:
            python |= members(f"{module.__name__}.{name}", getattr(module, name))
    command, registry = typer.main.get_command(app), relate.Registry()
    words = {
        f"relate {name}".strip(): sorted(
            flag for option in each.params for flag in option.opts if flag.startswith("-")
        )
        for name, each in {"": command, **command.commands}.items()
    }
    words |= {
        kind: sorted(registry.providers(kind)) for kind in ("structure", "task", "explainer", "adapter")
    }
    return {"python": python, "words": words}


if __name__ == "__main__":
    parts = (
        f'"{part}": {{\n'
        + ",\n".join(f"{json.dumps(k)}: {json.dumps(v)}" for k, v in sorted(found.items()))
        + "\n}"
        for part, found in surface().items()
    )
    print("{" + ",\n".join(parts) + "}")
