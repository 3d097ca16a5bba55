"""What a report says of itself: its title, the facts under that, and its notices."""

from relate.data.row_dependence import NOT_INDEPENDENT
from relate.reporting.analysis.pipeline import Analysis, DataAnalysis
from relate.reporting.wording import graphs
from relate.reporting.wording.sentences import capitalised
from relate.reporting.wording.units import Unit

#: Any other description of a model begins with a name, whose letters stay as they are.
_ARTICLES = ("a ", "an ", "the ")
TITLE_WITHOUT_MODEL = "How the columns are related"
RANDOM_MODEL = (
    "The model is random: it answers differently when it is asked twice about a row. The pairs' figures "
    "allow for that noise, but single rows' values carry it."
)


def title(unit: Unit) -> str:
    return f"Explaining the model of {unit.target}" if unit.target else "Explaining the model"


def facts(analysis: Analysis, unit: Unit) -> list[str]:
    rows, columns = analysis.inputs.frame.shape
    description = analysis.model.description
    return [
        capitalised(description) if description.startswith(_ARTICLES) else description,
        f"{columns:,} columns",
        f"{rows:,} held-out rows" if analysis.inputs.held_out else f"{rows:,} rows",
        *([f"{analysis.inputs.folds} folds"] if analysis.inputs.folds else []),
        f"explains the {unit.chance}" if unit.chance else f"explains {unit.subject}",
    ]


def facts_without_model(analysis: DataAnalysis) -> list[str]:
    rows, columns = analysis.inputs.frame.shape
    return [f"{columns:,} columns", f"{rows:,} rows"]


def notices(analysis: DataAnalysis) -> list[str]:
    """What was left out, guessed or noticed: in the model's fit, in learning graphs, and in the rows."""
    said = graphs.main_notices(analysis)
    if isinstance(analysis, Analysis):
        said = [*getattr(analysis.model.final, "notices_", ()), *said]
        if any(method.scores.details.get("random") for method in analysis.measurements.methods.values()):
            said.append(RANDOM_MODEL)
    fit_has_said_so = any(NOT_INDEPENDENT in notice for notice in said)

    said += graphs.comparison_notices(analysis.graphs)
    if not fit_has_said_so:
        said += analysis.inputs.dependence.notices
    return said


def section_left_out(name: str, error: str) -> str:
    return f"The section {name!r} is left out: {error}"
