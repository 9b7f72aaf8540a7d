"""The built-in models. One that is listed here gets a name, an example and the shared tests."""

import inspect

from ..model import Model
from ..support.errors import InputError, unknown
from ..support.usercode import blame, load_object, source_file
from .gaussian import Gaussian
from .kmeans import KMeans
from .linear import Linear
from .logistic import Logistic
from .mlp import MLP
from .pca import PCA
from .softmax import Softmax

MODELS: dict[str, type[Model]] = {
    model.__name__.lower(): model
    for model in (Linear, Logistic, Softmax, MLP, KMeans, Gaussian, PCA)
}

ModelLike = str | Model | type[Model]


def find_model(model: ModelLike, **settings: object) -> Model:
    """Return the model for a name, a FILE.py:NAME reference, a class or an instance."""
    found: object = model
    if isinstance(model, str):
        is_file = ":" in model or model.endswith(".py")
        found = load_object(model) if is_file else MODELS.get(model.lower().replace("-", ""))
        if found is None:
            raise unknown("model", model, [*MODELS, "FILE.py:CLASS"])
    if isinstance(found, type) and issubclass(found, Model):
        accepted = inspect.signature(found).parameters
        if extra := [name for name in settings if name not in accepted]:
            raise InputError(f"{found.__name__} has no setting {extra[0]!r}. Leave it out.")
        try:
            return found(**settings)
        except InputError:
            raise
        except Exception as error:
            cause = blame(error, source_file(found.__init__))
            raise InputError(f"Could not create {found.__name__}. {cause}") from error
    if not isinstance(found, Model):
        raise InputError(f"{model!r} is not a model. Subclass trigrad.Model and write `loss`.")
    return found
