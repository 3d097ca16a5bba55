"""What followed from a report's arguments, and would otherwise go unseen."""

from collections.abc import Iterator

from relate.reporting.analysis.arguments import Inputs


def argument_notices(inputs: Inputs) -> Iterator[str]:
    if inputs.weightless:
        yield f"Left out {inputs.weightless:,} rows, whose weight is 0."
    if inputs.untested:
        yield f"Left out {inputs.untested:,} rows, which no fold tests."
    if inputs.table.weights is not None:
        yield (
            f"The rows are weighted, and tell as much as {inputs.table.effective_rows:,.0f} unweighted ones. "
            "Scores, importances and the test of pairs follow the weights. The graph counts each row once."
        )
    if inputs.train_lacks:
        yield (
            f"The training rows are not used, since they have no {' and no '.join(inputs.train_lacks)}. "
            "Give it as the name of a column that both tables have."
        )
