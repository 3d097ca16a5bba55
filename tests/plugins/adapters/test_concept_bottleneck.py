import pytest
import torch

import relate
from relate.concepts.encoder.beliefs import Reader
from relate.concepts.spec import Concepts
from relate_plugins import ConceptBottleneck

READER = Reader(
    Concepts({"wings": "binary", "colour": ["red", "green", "blue"], "size": "continuous"}), "logits"
)
OUTPUTS = torch.tensor([[1.0, 0.5, -1.0, 0.0, 2.5], [-0.5, 0.0, 0.2, 1.0, -3.0]])


def passed(passes, beliefs):
    return ConceptBottleneck(passes).features(beliefs, READER.schema)


def test_probabilities_are_the_sigmoid_and_the_softmax():
    features = passed("probabilities", READER(OUTPUTS))
    torch.testing.assert_close(features[:, 0, 1], OUTPUTS[:, 0].sigmoid())
    torch.testing.assert_close(features[:, 1, :3], OUTPUTS[:, 1:4].softmax(1))


def test_logits_keep_their_differences():
    features = 7 * passed("logits", READER(OUTPUTS))
    torch.testing.assert_close(features[:, 0, 1] - features[:, 0, 0], OUTPUTS[:, 0], atol=0.01, rtol=0)
    torch.testing.assert_close(features[:, 1, :3].diff(), OUTPUTS[:, 1:4].diff(), atol=0.01, rtol=0)


def test_hard_values_are_one_hot_and_pass_a_gradient():
    outputs = OUTPUTS.clone().requires_grad_()
    features = passed("hard", READER(outputs))
    assert features[:, :2, :3].tolist() == [[[0, 1, 0], [1, 0, 0]], [[1, 0, 0], [0, 0, 1]]]
    features[:, 0, 1].sum().backward()
    torch.testing.assert_close(outputs.grad[:, 0], OUTPUTS[:, 0].sigmoid() * (-OUTPUTS[:, 0]).sigmoid())


@pytest.mark.parametrize("passes", ["probabilities", "logits", "hard"])
def test_labels_gaps_and_numbers_pass_unchanged(passes):
    labels = READER.of_labels(torch.tensor([[1, 2, -4.0], [torch.nan, 0, 0.3], [0, torch.nan, torch.nan]]))
    torch.testing.assert_close(passed(passes, labels), labels)


def test_an_unknown_setting_is_refused():
    with pytest.raises(relate.RelateError, match="passes must be"):
        relate.GraphHead(["a", "b"], 2, passes="soft")
