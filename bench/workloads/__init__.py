"""The field's standard workloads, as GradBench specifies them."""

from .ba import BundleAdjustment
from .base import Inputs, StandardWorkload
from .gmm import GaussianMixture
from .kmeans import KMeansNewton
from .llsq import LeastSquares
from .lse import LogSumExp
from .lstm import DiagonalLSTM
from .ode import RungeKutta

__all__ = ["WORKLOADS", "Inputs", "StandardWorkload"]

WORKLOADS: dict[str, StandardWorkload] = {
    workload.name: workload
    for workload in (
        LeastSquares(),
        LogSumExp(),
        KMeansNewton(),
        GaussianMixture(),
        RungeKutta(),
        DiagonalLSTM(),
        BundleAdjustment(),
    )
}
