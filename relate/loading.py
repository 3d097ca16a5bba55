"""Opening a saved model, of whichever kind."""

from collections.abc import Sequence
from typing import Any

from relate.concepts.model import ConceptModel
from relate.concepts.saving import restore_concept_model
from relate.errors import RelateError
from relate.estimators.saving import restore_estimator
from relate.estimators.scikit import RelateClassifier, RelateRegressor
from relate.runtime.files import PathLike
from relate.storage.container import read_model

ESTIMATORS = {"classifier": RelateClassifier, "regressor": RelateRegressor}


def load(path: PathLike, *, encoder: Any = None, head: Any = None, plugins: Sequence[Any] = ()) -> Any:
    """Open a model that ``save`` wrote. Nothing in the file is run or imported.

    Parameters
    ----------
    path : str or Path
    encoder : nn.Module, optional
        For a ConceptModel: a module like the one that it was fitted with. The saved weights are put in it.
    head : nn.Module, optional
        Likewise, for a ConceptModel with a head of the user's that is no part of that module.
    plugins : sequence of plugin classes or objects
        Those that the model holds and that are not registered. They are matched by name.
    """
    header, tensors = read_model(path)
    try:
        if header["model"] == "concepts":
            return restore_concept_model(ConceptModel, header, tensors, encoder, head, plugins)
        if encoder is not None or head is not None:
            raise RelateError(
                f"{path} holds a model of a table, which has no encoder or head; leave them out."
            )
        return restore_estimator(ESTIMATORS[header["model"]], header, tensors, plugins)
    except RelateError:
        raise
    except (AttributeError, KeyError, TypeError, ValueError, RuntimeError) as error:
        cause = " ".join(f"{type(error).__name__}: {error}".split())[:200]
        raise RelateError(
            f"{path} is damaged, or its plugins have changed since it was saved ({cause})."
        ) from error
