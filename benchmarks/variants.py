"""Our defaults and the paper's models, by the names that the results use."""

from typing import Any

from relate_plugins import DGAP, PaperGAT

# The paper's penalty, with both learners pre-trained on the full graph.
_PAPER = DGAP(fixed_penalty=0.001)
_TASK_ONLY = _PAPER.replace(self_supervision=0)

OURS = {
    "default": DGAP(),
    "default, per class": DGAP(per_class=True),
    "default, target node": DGAP(target_node=True),
}
PAPER = {
    "dGAP": _PAPER,
    "dGAP-NSS": _TASK_ONLY,
    "dGAP-NSS w/o sparsity": _TASK_ONLY.replace(sparsity=0),
    "M-dGAP": _PAPER.replace(per_class=True),
    "M-dGAP-NSS": _TASK_ONLY.replace(per_class=True),
    "M-dGAP-NSS w/o sparsity": _TASK_ONLY.replace(per_class=True, sparsity=0),
    "Y-dGAP": _PAPER.replace(target_node=True),
    "M-Y-dGAP": _PAPER.replace(per_class=True, target_node=True),
    "dGAP-GCN": _PAPER,
    "M-dGAP-GCN": _PAPER.replace(per_class=True),
    "GAT-FC": "full",
}


def settings(variant: str, *, directed: bool = False, whole_row: bool = True) -> dict[str, Any]:
    """An estimator's settings for a variant. The paper's tables use directed graphs."""
    if variant in OURS:
        return {"structure": OURS[variant]}
    structure = PAPER[variant]
    return {
        "structure": structure.replace(directed=directed) if isinstance(structure, DGAP) else structure,
        "task": "gcn" if variant.endswith("GCN") else PaperGAT(whole_row=whole_row),
    }
