"""What a report says about its methods: how much each measured, and why one gave nothing."""

from relate.reporting.analysis.measuring import Coverage, Measurements, Shortlisted

NO_CONTRIBUTIONS = "None of the report’s methods gave Shapley values; the default ones do."


def coverage_notes(measurements: Measurements) -> list[str]:
    """A sentence for each method that saw only some of the pairs, or some of the rows."""
    return [_coverage_note(coverage) for coverage in measurements.coverage]


def _coverage_note(coverage: Coverage) -> str:
    if not isinstance(coverage, Shortlisted):
        return f"{coverage.method} explained {coverage.rows:,} rows, drawn at random."
    caveat = ""
    if coverage.screen_clears_only:
        caveat = ", which here can only clear a pair: one that it does not clear is untested"
    return (
        f"The table is wide, so all {coverage.all_pairs:,} pairs were screened with {coverage.screen}, "
        f"and {coverage.method} measured the top {coverage.measured_pairs}. "
        f"The other verdicts rest on {coverage.screen}{caveat}. "
        f"Its figures were rescaled to match those of {coverage.method} on the pairs that both measured."
    )
