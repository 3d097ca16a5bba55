"""Where the report's graphs come from, and how to read their drawings."""

from collections.abc import Sequence

from relate.reporting.analysis.choosing_graphs import Graphs, Outcome
from relate.reporting.analysis.pipeline import Analysis, DataAnalysis
from relate.reporting.analysis.verdicts import by_kept_edges
from relate.results.graph import Graph

NO_GRAPH = "There is no graph."


def source_note(analysis: DataAnalysis) -> str:
    """Where the graph that the verdicts rest on comes from."""
    graphs, graph = analysis.graphs, analysis.graphs.used
    if graph is None:
        return f"{_why_learned(analysis)}, and none could be learned: {graphs.main.error}"
    if graphs.origin == "learned":
        rows = f"{len(analysis.inputs.reference_table):,} {reference_rows(analysis)}"
        return f"{_why_learned(analysis)}, so one was learned ({graph.method}) from the {rows}."

    subject = "The graph that was given" if graphs.origin == "given" else "The model’s own graph"
    if by_kept_edges(graph):
        return (
            f"{subject} ({graph.method}) has no dependence figures, "
            "so a pair counts as dependent if the graph keeps its edge."
        )
    return f"{subject} ({graph.method}) is the source of the dependence figures."


def reference_rows(analysis: DataAnalysis) -> str:
    """The rows that stand for the data."""
    return "rows given" if analysis.inputs.train is None else "training rows"


def main_notices(analysis: DataAnalysis) -> list[str]:
    graphs = analysis.graphs
    if graphs.used is None or (graphs.origin != "learned" and by_kept_edges(graphs.used)):
        return [source_note(analysis)]
    return [f"In learning the graph: {warning}" for warning in graphs.main.warnings]


def comparison_notices(graphs: Graphs) -> list[str]:
    notices = []
    for label, outcome in graphs.others.items():
        if outcome.graph is None:
            notices.append(not_compared(label, outcome))
        notices += [f"In learning a graph: {warning}" for warning in outcome.warnings]
    return notices


def not_compared(label: str, outcome: Outcome) -> str:
    return f"There is no {label} graph to compare: {outcome.error}"


def titled_others(analysis: DataAnalysis) -> dict[str, Graph]:
    """The graphs that are drawn beside the main one, by their titles."""
    own, titled = analysis.graphs.own, {}
    if own is not None and own is not analysis.graphs.used:
        titled[f"The model’s own graph ({own.method})"] = own
    for name, graph in analysis.compared.items():
        titled[f"To compare: {name}"] = graph
    return titled


def drawing_notes(analysis: DataAnalysis, edges: int, most_edges: int) -> list[str]:
    notes = [source_note(analysis)]
    if len(analysis.ring) < analysis.inputs.frame.shape[1]:
        notes.append(f"At most {len(analysis.ring)} columns are drawn at once.")
    drawn = [analysis.graphs.used, *titled_others(analysis).values()]
    if any(graph is not None and graph.directed for graph in drawn):
        notes.append(
            "An arrow is the direction that the method chose, not a proof of cause and effect. Among "
            "arrows, a plain line is an edge that the method left without a direction."
        )
    if edges > most_edges:
        notes.append(f"Only the strongest {most_edges:,} of the {edges:,} edges are drawn.")
    return notes


def caption(graphs: Graphs, has_doubtful_edges: bool) -> str:
    text = "A wider line is a closer link, and a pale band joins redundant columns."
    if not has_doubtful_edges:
        return text
    cause = "the data say little"
    if graphs.used is graphs.own:
        cause = "the predictor may have opened them for its own use"
    return (
        f"{text} Dashed grey ones do not count as dependent: their figure is small or unclear, and {cause}."
    )


def class_notes(graph: Graph, edge_counts: Sequence[int], most_edges: int) -> list[str]:
    """``edge_counts`` has the number of edges of each class that is drawn."""
    notes = [
        f"Only the strongest {most_edges} of the {count:,} edges of class {label} are drawn."
        for label, count in zip(graph.labels, edge_counts, strict=False)
        if count > most_edges
    ]
    if len(graph.labels) > len(edge_counts):
        notes.append(
            f"The first {len(edge_counts)} of {len(graph.labels):,} classes are shown; Graph.plot draws any."
        )
    return notes


def _why_learned(analysis: DataAnalysis) -> str:
    if analysis.graphs.own is not None:
        return f"The model’s own graph ({analysis.graphs.own.method}) does not measure dependence"
    if isinstance(analysis, Analysis):
        return "This model has no graph of its own"
    return "No graph was given"
