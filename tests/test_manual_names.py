"""Every name, setting and flag that the manual cites exists, and every public setting is described.

The code blocks are run by test_manual.py. This reads the rest, above all the code in running text.
"""

import ast
import builtins
import contextlib
import inspect
import re
from functools import cache

import pytest
import typer
from sklearn.base import BaseEstimator
from torch import nn

import relate
import relate_plugins
from relate.cli.commands import app
from relate.interfaces.plugin import Plugin
from relate.interfaces.registry import default_registry
from relate.reporting.contrasting import Contrast
from relate.results.comparison import Comparison
from tests.test_manual import PAGES, ROOT, page_id

PUBLIC = {
    **{name: getattr(relate, name) for name in relate.__all__},
    **{name: getattr(relate.testing, name) for name in relate.testing.__all__},
    **{name: value for name, value in vars(relate_plugins).items() if inspect.isclass(value)},
}
CLASSES = [*filter(inspect.isclass, PUBLIC.values()), Comparison, Contrast]
#: What the manual's usual variables hold.
VARIABLES = {
    "report": [relate.Report],
    "graph": [relate.Graph],
    "scores": [relate.EdgeScores],
    "comparison": [Comparison],
    "explainer": [relate.RowExplainer],
    "head": [relate.GraphHead],
    "search": [relate.Search],
    "model": [relate.RelateClassifier, relate.ConceptModel, relate.Predictor],
}
PLUGINS = {
    name: default_registry().get(kind, name)
    for kind in ("structure", "task", "explainer")
    for name in default_registry().providers(kind)
}
COMMANDS = typer.main.get_command(app).commands
#: Where a function's ``**settings`` go.
FORWARDED = {
    relate.fit: [relate.RelateClassifier],
    relate.explain: list(PLUGINS.values()),
    relate.RowExplainer: [relate_plugins.SHAP],
    relate.ConceptModel.attach: [relate.ConceptModel],
}
#: What the manual cites that is not relate's own, such as other libraries' names and a table's cells.
FOREIGN = {
    *("DistributedSampler", "GraphicalLassoCV", "TimeSeriesSplit", "dask", "edge_index", "edge_weight"),
    *("linear_tree", "model_output", "shuffle", "train_test_split", "NUMBA_CACHE_DIR", "RELATE_DATA"),
    *("Male", "male", "mW", "MW", "Total", "cd3_cd28"),
}
#: Names that the source puts together as it runs.
COMPOSED = {"interaction_differs", "dependence_differs", "x0"}


def parameters(function):
    try:
        own = set(inspect.signature(function).parameters)
    except (TypeError, ValueError):  # not a function
        return set()
    return own.union(*map(parameters, FORWARDED.get(function, [])))


def methods(owner):
    return [value for name, value in inspect.getmembers(owner, inspect.isroutine) if not name.startswith("_")]


@cache
def settings():
    functions = [*PUBLIC.values(), *(method for owner in CLASSES for method in methods(owner))]
    return set(relate.RelateClassifier().get_params()).union(*map(parameters, functions))


@cache
def words_in(*folders):
    """The words of some folders' code, without its docstrings and comments."""
    paths = [path for folder in folders for path in (ROOT / folder).rglob("*.py")]
    text = "\n".join(f"{path.stem} {path.read_text(encoding='utf-8')}" for path in paths)
    return set(re.findall(r"--[\w-]+|\w+", re.sub(r'"""[\s\S]*?"""|# .*|#:.*', "", text)))


@cache
def files():
    folders = ("relate", "plugins", "benchmarks", "tests", "tutorials")
    return [path.as_posix() for folder in folders for path in (ROOT / folder, *(ROOT / folder).rglob("*"))]


def has(owner, name):
    described = re.search(rf"^\s*(\w+, )*{name}(, \w+)*( :|$)", owner.__doc__ or "", re.M)
    return hasattr(owner, name) or name in getattr(owner, "__annotations__", {}) or bool(described)


def meanings(node):
    """The objects of relate that an expression may stand for; none if it is not known."""
    if isinstance(node, ast.Name):
        modules = {"relate": relate, "relate_plugins": relate_plugins}
        return [known[node.id] for known in (modules, PUBLIC) if node.id in known]
    if isinstance(node, ast.Attribute):
        return [getattr(owner, node.attr) for owner in owners(node.value) if hasattr(owner, node.attr)]
    return []


def owners(node):
    name = getattr(node, "id", None)
    if name in VARIABLES:
        return VARIABLES[name]
    return [found for found in meanings(node) if inspect.ismodule(found) or inspect.isclass(found)]


def faults_of_python(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and (found := owners(node.value)):
            if not any(has(owner, node.attr) for owner in found):
                yield node.attr
        elif isinstance(node, ast.Call):
            called = meanings(node.func)
            if not called and isinstance(node.func, ast.Name):  # a method, cited without its object
                called = [getattr(owner, node.func.id) for owner in CLASSES if hasattr(owner, node.func.id)]
            if called:
                known = set().union(*map(parameters, called))
                yield from (keyword.arg for keyword in node.keywords if keyword.arg not in {None, *known})


def faults_of_command(words):
    commands = COMMANDS
    if words[0] == "relate" and len(words) > 1 and words[1].islower() and not words[1].startswith("-"):
        if words[1] not in commands:
            return [words[1]]
        commands = {words[1]: commands[words[1]]}
    flags = {flag for command in commands.values() for option in command.params for flag in option.opts}
    flags |= {"--help", "--version"}
    return [word for word in words if re.fullmatch(r"--?[a-z][\w-]*", word) and word not in flags]


def faults(code):
    """What a piece of code cites that does not exist."""
    if re.fullmatch(r"[\w/.]+\.(py|js|css)|[\w/]+/", code) and code != "site/":
        return [] if any(file.endswith("/" + code.rstrip("/")) for file in files()) else [code]
    if re.fullmatch(r"\w+\.(html|json|csv)", code):
        return []
    if re.fullmatch(r"[A-Za-z]\w*", code):  # it may be a table's column, so any use in the source will do
        known = code in words_in("relate", "plugins") | settings() or hasattr(builtins, code)
        return [] if known else [code]
    if setting := re.match(r"([a-z]\w*)=", code):
        return [] if setting[1] in settings() else [setting[1]]
    if script := re.match(r"python -m benchmarks\.([a-z_]+)", code):
        return faults(f"benchmarks/{script[1]}.py")

    found = []
    if command := re.search(r"(?:^|--no-python )(relate .*|^--.*)", code):
        found += faults_of_command(command[1].split())
    for plugin, given in re.findall(r"\b([\w-]+):(\w+=\S*)", code):
        if plugin in PLUGINS:  # as in dgap:sparsity=2
            found += set(re.findall(r"(?:^|,)(\w+)=", given)) - parameters(PLUGINS[plugin])
    with contextlib.suppress(SyntaxError):
        found += faults_of_python(ast.parse(re.sub(r"=(?=[,)])", "=...", code)))  # f(a=) cites a setting
    return found


def cited(text):
    """The lines of shell blocks, the blocks of Python that are not run, and the code in running text."""
    for block in re.findall(r"^```sh\n(.*?)^```", text, re.S | re.M):
        yield from (line.partition("#")[0] for line in block.splitlines())
    yield from re.findall(r"^```py\n(.*?)^```", text, re.S | re.M)
    yield from re.findall(r"`([^`]+)`", re.sub(r"^```.*?^```", "", text, flags=re.S | re.M))


@pytest.mark.parametrize("page", PAGES, ids=page_id)
def test_what_a_page_cites_exists(page):
    # The benchmarks are scripts with flags and settings of their own.
    allowed = FOREIGN | COMPOSED | (words_in("benchmarks") if page.name == "benchmarks.md" else set())
    found = {code: set(faults(code)) - allowed for code in cited(page.read_text(encoding="utf-8"))}
    assert {code: wrong for code, wrong in found.items() if wrong} == {}


@pytest.mark.parametrize(
    ("code", "fault"),
    [
        ("DGAP(cross_fit=False)", "cross_fit"),
        ("relate.explain_all", "explain_all"),
        ("relate.testing.simulate(name, size=3)", "size"),
        ('relate.explain(model, X, "shap", samples=)', "samples"),
        ("graph.arrows()", "arrows"),
        ("report.plot(kind, colour=1)", "colour"),
        ("Graph.weights", "weights"),
        ("intervene(x, corrections, widely=True)", "widely"),
        ("patience=3", "patience"),
        ("relate train DATA", "train"),
        ("relate fit DATA --cv 5", "--cv"),
        ("--weights COL", "--weights"),
        ("--structure pc:alpha=0.01,depth=2", "depth"),
        ("training/loop.py", "training/loop.py"),
        ("python -m benchmarks.slow", "benchmarks/slow.py"),
    ],
)
def test_what_does_not_exist_is_found(code, fault):
    assert faults(code) == [fault]


def test_every_setting_is_in_its_docstring():
    takes_settings = (Plugin, BaseEstimator, nn.Module, relate.ConceptModel, relate.RowExplainer)
    undescribed = {}
    for name, public in PUBLIC.items():
        if inspect.isfunction(public) or (inspect.isclass(public) and issubclass(public, takes_settings)):
            text = " ".join(part.__doc__ or "" for part in getattr(public, "__mro__", [public]))
            own = inspect.signature(public).parameters.values()
            optional = {each.name for each in own if each.default is not each.empty and each.name[0] != "_"}
            undescribed[name] = optional - set(re.findall(r"\w+", text))
    assert {name: missing for name, missing in undescribed.items() if missing} == {}


def test_the_api_pages_have_every_public_name():
    pages = " ".join(page.read_text(encoding="utf-8") for page in (ROOT / "docs" / "api").iterdir())
    assert set(PUBLIC) - set(re.findall(r"::: \S+\.(\w+)", pages)) == set()
