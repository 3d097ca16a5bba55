"""The order of the report's findings. Each is worded in the file of its subject."""

from collections.abc import Iterator

from relate.reporting.analysis.pipeline import Analysis, DataAnalysis
from relate.reporting.wording import (
    backing,
    calibration,
    class_scores,
    concepts,
    dependence,
    drivers,
    droppable,
    folds,
    global_local,
    interactions,
    model,
    pairs,
    redundancy,
    rows,
    segments,
)
from relate.reporting.wording.sentences import Finding
from relate.reporting.wording.units import Unit


def findings(analysis: Analysis, unit: Unit) -> Iterator[Finding]:
    yield from model.score_finding(analysis, unit)
    yield from class_scores.findings(analysis, unit)
    yield from calibration.findings(analysis.standing.calibration, unit)
    yield from segments.findings(analysis.standing.segments, unit)
    if not analysis.standing.lacks_lead:  # the folds' models agree on noise too
        yield from folds.findings(analysis.fold_agreement)
    yield from concepts.findings(analysis.concepts)
    yield from drivers.findings(analysis, unit)
    yield interactions.finding(analysis, unit)
    yield from backing.findings(analysis, unit)
    yield from interactions.doubts(analysis.pairs)
    yield from _on_the_columns(analysis)
    yield from droppable.findings(analysis.droppable, analysis.standing)
    yield rows.first_row_finding(analysis, unit)
    yield from rows.locality_finding(analysis)
    yield from global_local.findings(analysis)
    yield from pairs.disagreements(analysis.pairs)
    yield from dependence.unclear_edges(analysis.pairs)


def findings_without_model(analysis: DataAnalysis) -> Iterator[Finding]:
    yield from _on_the_columns(analysis)
    yield from dependence.unclear_edges(analysis.pairs)


def _on_the_columns(analysis: DataAnalysis) -> Iterator[Finding]:
    yield from redundancy.finding(analysis.redundancy, analysis.pairs)
    yield dependence.finding(analysis.pairs)
    yield from dependence.stability_finding(analysis.graphs.refitted)
