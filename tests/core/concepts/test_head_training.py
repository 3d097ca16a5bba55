import numpy as np
import pytest
import torch
from sklearn.metrics import log_loss
from torch import nn

import relate
from relate.concepts.heads.random_corrections import randomly_corrected

pytestmark = pytest.mark.filterwarnings("ignore:The head is linear")
QUICK = {"structure": "fixed", "problem": "classification", "random_state": 0}


def test_corrections_fall_on_the_given_share_of_the_labelled_cells():
    torch.manual_seed(0)
    beliefs = torch.tensor([0.5, 0.5, 0]).expand(4000, 6, 3)
    truth = torch.tensor([[0.0, 1, 0]] * 5 + [[0, 0, 1]]).expand(4000, 6, 3)  # the last has no label
    for share in (0, 0.25, 1):
        changed = (randomly_corrected(beliefs, truth, share) != beliefs).any(2).float().mean(0)
        np.testing.assert_allclose(changed, [share] * 5 + [0], atol=0.03)


@pytest.mark.parametrize("mode", ["sequential", "joint"])
def test_a_head_trained_with_corrections_uses_a_concept_that_the_encoder_cannot_see(mode, tmp_path):
    """The class is b. The inputs show a alone, which mostly agrees with b."""
    rng = np.random.default_rng(0)
    b = rng.integers(2, size=1200)
    labels = np.column_stack([b ^ (rng.random(1200) < 0.25), b])
    x = torch.tensor(2.0 * labels[:, :1] - 1).float()

    def fitted(share):
        torch.manual_seed(0)
        settings = {"mode": mode, "epochs": 4, "learning_rate": 0.2, "max_steps": 50, **QUICK}
        model = relate.ConceptModel(nn.Linear(1, 2), ["a", "b"], train_corrections=share, **settings)
        return model.fit(x, labels, b)

    plain, trained = fitted(0), fitted(0.3)
    before, after = (
        [np.mean(m.predict(m.intervene(x, c)) == b) for m in (plain, trained)] for c in ({}, {"b": b})
    )
    assert before[0] == before[1] and after[0] < 0.8 and after[1] == 1

    trained.save(tmp_path / "m")
    loaded = relate.load(tmp_path / "m", encoder=nn.Linear(1, 2))
    assert loaded.train_corrections == 0.3
    np.testing.assert_array_equal(loaded.predict_proba(x), trained.predict_proba(x))


@pytest.mark.parametrize(
    ("settings", "labelled", "message"),
    [
        ({"train_corrections": 1.5}, True, "from 0 to 1"),
        ({"head": nn.Linear(2, 2)}, True, "the head is not trained"),
        ({"mode": "independent"}, True, "from the labels alone"),
        ({}, False, "pass concept labels too"),
    ],
)
def test_corrections_that_could_not_be_trained_on_are_refused(settings, labelled, message):
    x = torch.randn(40, 2, generator=torch.Generator().manual_seed(0))
    model = relate.ConceptModel(nn.Identity(), ["a", "b"], **{"train_corrections": 0.2, **settings})
    with pytest.raises(relate.RelateError, match=message):
        model.fit(x, x > 0 if labelled else None, x[:, 0] > 0)


def test_a_linear_head_says_so_and_holds_up_when_concepts_are_misread_together():
    """Forty classes have twelve traits, each of which shows as three concepts."""
    rng = np.random.default_rng(0)
    classes = rng.integers(2, size=(40, 12)).repeat(3, axis=1)

    def read(each, together):
        y = np.arange(40).repeat(each)
        wrong = rng.random((len(y), 36 // together)).repeat(together, axis=1) < 0.2
        return torch.tensor(4.0 * (classes[y] ^ wrong) - 2).float(), y

    x, y = read(30, together=1)
    with pytest.warns(relate.RelateWarning, match="The head is linear"):
        model = relate.ConceptModel(nn.Identity(), range(36), **QUICK).fit(x, classes[y], y)
    assert "the task 'gat' was not trained" in model.notices_[0]

    # Without labels there is no discriminant, and the head is the regression alone.
    regression = relate.ConceptModel(nn.Identity(), range(36), max_steps=1, **QUICK)
    with pytest.warns(relate.RelateWarning, match="no concept labels"):
        regression.fit(x, None, y)
    for together in (1, 3):
        x, y = read(50, together)
        assert log_loss(y, model.predict_proba(x)) < log_loss(y, regression.predict_proba(x))
