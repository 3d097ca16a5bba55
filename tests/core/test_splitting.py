import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from relate.data.splitting import split_rows

quick = settings(max_examples=40, derandomize=True, deadline=None)


@quick
@given(
    st.lists(st.integers(1, 60), min_size=2, max_size=5).filter(lambda sizes: sum(sizes) >= 10),
    st.integers(0, 99),
)
def test_each_class_gives_its_share_and_keeps_a_row(sizes, seed):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    kept, aside = split_rows(len(labels), 0.2, labels=labels, seed=seed)
    assert sorted([*kept, *aside]) == list(range(len(labels)))
    assert set(labels[kept]) == set(labels)
    assert np.abs(np.bincount(labels[aside], minlength=len(sizes)) - 0.2 * np.array(sizes)).max() < 2


@quick
@given(
    st.lists(st.sampled_from("abcdef"), min_size=5).filter(lambda groups: len(set(groups)) > 1),
    st.integers(0, 99),
)
def test_groups_stay_together(groups, seed):
    kept, aside = split_rows(len(groups), 0.2, groups=groups, seed=seed)
    assert len(kept) and len(aside) and len(kept) + len(aside) == len(groups)
    assert not {groups[k] for k in kept} & {groups[k] for k in aside}
