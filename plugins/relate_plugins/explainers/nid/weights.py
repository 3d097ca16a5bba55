"""Reading the weights of a multilayer perceptron, wherever it comes from."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from sklearn.neural_network import MLPClassifier, MLPRegressor
from torch import Tensor, nn

from relate import HasLinearLayers, Predictor, RelateError

ACTIVATIONS = (nn.ReLU, nn.ReLU6, nn.LeakyReLU, nn.PReLU, nn.ELU, nn.SELU, nn.GELU, nn.SiLU, nn.Mish)
SQUASHES = (nn.Tanh, nn.Sigmoid, nn.Softplus)
PASSIVE = (nn.Identity, nn.Dropout, nn.AlphaDropout, nn.Flatten)
#: A chain of layers must give the module's outputs on so many rows, to the rounding of single precision.
CHECKED_ROWS = 64
TOLERANCE = 1e-5


class Perceptron(NamedTuple):
    #: ``[units, inputs]`` for each layer, with an activation between any two. The last gives the
    #: outputs as ``Predictor.outputs`` has them.
    layers: list[np.ndarray]
    inputs: np.ndarray  # [rows, channels]: what the first layer receives
    owners: np.ndarray  # [channels]: the column that each comes from


def read_perceptron(model: Predictor, data: pd.DataFrame) -> Perceptron | None:
    """The model's own weights, or None if it is not a plain perceptron on the table's columns."""
    if model.scale == "probability" or not model.columnwise:
        return None  # the softmax combines all columns, and a pipeline's own columns are not the user's
    if model.network is not None:
        return _ours(model, data)
    if isinstance(model.final, MLPClassifier | MLPRegressor):
        if model.final.out_activation_ == "exp" and model.scale != "margin":
            return None
        layers = [weights.T.astype(float) for weights in model.final.coefs_]
        layers = (
            [np.linalg.multi_dot([np.eye(len(layers[-1])), *layers[::-1]])]
            if model.final.activation == "identity"
            else layers
        )
    elif isinstance(model.final, nn.Module) and (found := _chain(model, data)):
        layers = found
    else:
        return None
    inputs = np.asarray(model.transform(data), dtype=float).reshape(len(data), -1)
    owners = np.arange(len(model.names)).repeat(inputs.shape[1] // len(model.names))
    return Perceptron([*layers[:-1], _as_outputs(model, layers[-1])], inputs, owners)


def _as_outputs(model: Predictor, last: np.ndarray) -> np.ndarray:
    """From a row for each of the last layer's units to one for each of ``model.outputs``."""
    if model.classifies and (len(last) == 1 or model.scale == "log-odds"):
        return model.centre_logits(last.T).T
    return last


def _ours(model: Predictor, data: pd.DataFrame) -> Perceptron | None:
    assert model.network is not None
    task = model.network.task
    if not isinstance(task, HasLinearLayers):
        return None
    *layers, last = (_array(layer.weight) for layer in task.linear_layers())
    rescaled = model.rescale(torch.as_tensor(last.T)) - model.rescale(torch.zeros(1, len(last)))
    schema = model.network.schema
    channels = np.array(schema.channels())
    inputs = _array(model.features(data).flatten(1))[:, channels]
    return Perceptron([*layers, rescaled.numpy().T], inputs, channels // schema.width)


def _chain(model: Predictor, data: pd.DataFrame) -> list[np.ndarray] | None:
    """The layers of a module that is a plain chain of them."""
    named = model.final.named_modules(remove_duplicate=False)
    leaves = [part for _, part in named if not list(part.children())]
    if model.scale == "log-odds" and isinstance(leaves[-1], nn.Sigmoid | nn.Softmax | nn.LogSoftmax):
        leaves.pop()
    layers: list[np.ndarray] = []
    pending: np.ndarray | None = None  # the linear map since the last activation
    for leaf in leaves:
        if isinstance(leaf, nn.Linear):
            step = _array(leaf.weight)
        elif isinstance(leaf, nn.BatchNorm1d) and leaf.running_var is not None:
            gain = _array(leaf.weight) if leaf.affine else 1
            step = np.diag(gain / np.sqrt(_array(leaf.running_var) + leaf.eps))
        elif isinstance(leaf, ACTIVATIONS + SQUASHES) and pending is not None:
            layers.append(pending)
            pending = None
            continue
        elif isinstance(leaf, PASSIVE):
            continue
        else:
            return None
        if pending is not None and step.shape[1] != len(pending):
            return None
        pending = step if pending is None else step @ pending
    if pending is not None:
        layers.append(pending)
    elif layers:
        layers.append(np.eye(len(layers[-1])))  # the output is itself a unit with an activation
    widths = [np.asarray(model.transform(data.iloc[:1])).size, *(len(layer) for layer in layers)]
    fits = bool(layers) and [layer.shape[1] for layer in layers] == widths[:-1]
    return (
        layers
        if fits and _computes_the_same(nn.Sequential(*leaves), model, data.iloc[:CHECKED_ROWS])
        else None
    )


def _computes_the_same(chain: nn.Sequential, model: Predictor, rows: pd.DataFrame) -> bool:
    """A module's forward may do anything with its layers, so the chain is trusted only if it agrees."""
    inputs = model.transform(rows)
    try:
        found = Predictor(chain, inputs, scale="raw").outputs(inputs)
    except RelateError:
        return False
    outputs = model.outputs(rows)
    if model.scale == "log-odds":
        found = _as_outputs(model, found.T).T
    return found.shape == outputs.shape and np.allclose(
        found, outputs, atol=TOLERANCE * np.abs(outputs).max()
    )


def _array(values: Tensor) -> np.ndarray:
    return values.detach().cpu().double().numpy()
