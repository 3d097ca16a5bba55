from dataclasses import dataclass
from importlib.metadata import EntryPoint
from types import SimpleNamespace

import pytest
from torch import nn

import relate
from relate import Registry, RelateError, RelateWarning
from relate.interfaces import registry
from relate_plugins import MLP
from relate_plugins import Linear as DefaultLinear
from tests import samples


class Linear(nn.Linear):
    def forward(self, features, adjacency):
        return super().forward(features.flatten(1))


@dataclass(frozen=True)
class LinearTask(relate.Task):
    name = "linear"
    uses_graph = False

    def build(self, schema):
        return Linear(len(schema) * schema.width, schema.outputs)


class Rival(LinearTask):
    name = "linear"


def offering(*plugins, hook="relate_tasks"):
    return SimpleNamespace(**{hook: relate.hookimpl(lambda: list(plugins))})


def test_registries_are_separate():
    own = Registry(installed=False)
    own.register(LinearTask)
    assert list(own.providers("task")) == ["linear"]
    assert Registry().get("task", "linear") is not LinearTask
    assert Registry().providers("task")["gat"] == ["relate-dgap"]


def test_a_plugin_that_fails_to_load_is_reported_and_stops_nothing(monkeypatch):
    entries = [EntryPoint("broken", "no_such_module", "relate"), *registry.entry_points(group="relate")]
    monkeypatch.setattr(registry, "entry_points", lambda group: entries)
    with pytest.warns(RelateWarning, match="broken.*No module named 'no_such_module'"):
        loaded = Registry()
    assert loaded.get("task", "mlp") is MLP
    with pytest.raises(RelateError, match=r"no task named 'x'.*'gat'.*failed to load: 'broken"):
        loaded.get("task", "x")


def test_the_order_in_which_packages_are_found_changes_nothing(monkeypatch):
    def entry(name):
        plugin = type("Other", (LinearTask,), {"name": name})
        return SimpleNamespace(name=name, dist=None, load=lambda: offering(plugin))

    own, listed = list(registry.entry_points(group="relate")), []
    defaults = list(Registry().providers("task"))
    for entries in ([entry("z"), entry("a"), *own], [*own[::-1], entry("a"), entry("z")]):
        monkeypatch.setattr(registry, "entry_points", lambda group, entries=entries: entries)
        listed.append(list(Registry().providers("task")))
    assert listed == [[*defaults, "a", "z"]] * 2


def test_a_duplicate_name_names_both_providers_and_spares_the_other_names():
    own = Registry(installed=False)
    own.add_hooks(offering(LinearTask, MLP), "first-package")
    own.add_hooks(offering(Rival), "second-package")
    with pytest.raises(RelateError, match="both first-package and second-package"):
        own.get("task", "linear")
    assert own.get("task", "mlp") is MLP


def test_registering_a_taken_name_fails_but_redefining_a_class_does_not():
    own = Registry(installed=False)
    for _ in range(2):
        latest = own.register(type("Cell", (LinearTask,), {"name": "linear"}))
    assert own.get("task", "linear") is latest
    with pytest.raises(RelateError, match=r"both .*Cell and .*Rival"):
        own.register(Rival)


def test_a_misspelt_hook_or_the_wrong_kind_is_an_error():
    own = Registry(installed=False)
    with pytest.raises(Exception, match="relate_task"):
        own.add_hooks(offering(LinearTask, hook="relate_task"), "typo")
    with pytest.raises(RelateError, match=r"not a subclass of relate\.Structure"):
        own.add_hooks(offering(LinearTask, hook="relate_structures"), "confused")
    assert not own.providers("task")


def test_an_unregistered_object_trains_and_is_needed_again_to_load(tmp_path):
    table = samples.messy_table(60)
    model = relate.fit(table, "label", task=LinearTask(), max_steps=20)
    model.save(tmp_path / "m.relate")
    with pytest.raises(RelateError, match="needs the task 'linear'"):
        relate.load(tmp_path / "m.relate")
    loaded = relate.load(tmp_path / "m.relate", plugins=[LinearTask])
    assert (loaded.predict_proba(table) == model.predict_proba(table)).all()


def test_a_users_plugin_takes_the_name_of_a_newer_default_and_files_tell_them_apart(tmp_path, monkeypatch):
    installed = Registry()
    installed.add_hooks(offering(LinearTask), "own-package")
    assert installed.get("task", "linear") is LinearTask
    assert installed.providers("task")["linear"] == ["own-package"]

    table = samples.messy_table(60)
    relate.fit(table, "label", structure="full", task="linear", max_steps=20).save(tmp_path / "m.relate")
    monkeypatch.setitem(registry.default_registry()._offers["task"], "linear", {"ours": DefaultLinear})
    relate.register(LinearTask)
    assert isinstance(registry.resolve("task", "linear"), LinearTask)
    assert isinstance(relate.load(tmp_path / "m.relate", plugins=[LinearTask]).task, DefaultLinear)
