"""What `fit` knows about each family of models: its scaling, learning rate, stopping and report."""

from ...core.model import Model
from ...core.models import MLP, PCA, Gaussian, KMeans, Linear, Logistic, Softmax
from .custom import CustomProblem
from .gaussian import GaussianProblem
from .kmeans import KMeansProblem
from .linear import LeastSquaresProblem, LogisticProblem, SoftmaxProblem
from .network import NetworkProblem
from .pca import PCAProblem
from .table import TableProblem

# By the loss, since all that is known of a family is known of its loss.
FAMILIES: dict[object, type[TableProblem]] = {
    Linear.loss: LeastSquaresProblem,
    Logistic.loss: LogisticProblem,
    Softmax.loss: SoftmaxProblem,
    MLP.loss: NetworkProblem,
    KMeans.loss: KMeansProblem,
    Gaussian.loss: GaussianProblem,
    PCA.loss: PCAProblem,
}


def family_of(model: Model) -> type[TableProblem]:
    return FAMILIES.get(getattr(model.loss, "__func__", None), CustomProblem)
