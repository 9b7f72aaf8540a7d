"""How the tuned JAX mode stores its rows, and what it asks of XLA's compiler."""

from collections.abc import Callable
from functools import cache
from typing import Any, Literal, NamedTuple

import jax
from jax.experimental.xla_metadata import set_xla_metadata

from ...core.layout import Nest
from ...core.models import Linear, Logistic
from ...core.support.table_objective import Rows, TableObjective
from .blocks import KB, MB, Plan, multiplies_by_matrix, plan_blocks, row_bytes

IN_CACHE = 48 * MB  # up to here, XLA's own threads beat ours on a step that mostly reads X
BLOCK = 512 * KB  # XLA hands larger copies to its thread pool, which our workers keep busy
SHARD = 2 * MB  # the least work that is worth waking a worker for
READING_SHARD = 6 * MB  # the same, for a step that does little but read X
NARROW = 10  # features up to which a core can fetch each from its own place in memory
WIDE = 256  # columns from which XLA does best on a whole matrix
SHORT = 12_000  # rows up to which a matrix product with all of X is as fast as in blocks
LONG = 200_000  # rows from which Xθ is faster in strips even in cache
TINY = 2000  # multiplications that take less time than a call to a library does

LIBRARY_CALLS = "xla_cpu_experimental_ynn_fusion_type"
ONE_KERNEL = jax.__version_info__ < (0, 12, 2)  # newer releases cannot fuse a whole loop


class JaxPlan(NamedTuple):
    kind: Literal["tiny", "whole", "strips", "blocks", "defaults"]
    blocks: Plan
    options: dict[str, Any]  # for the compiler
    linear: bool = False  # the loss sees X only through Xθ
    fused: bool = False  # each operation is so short that the whole loop must be one kernel
    implied_ones: bool = False  # the intercept's column is neither stored nor read

    def jit(self, function: Callable[..., Nest], static: int = 0) -> Callable[..., Nest]:
        """Compile a function, whose first `static` arguments are part of the program."""

        def as_one_kernel(*args: Any) -> Nest:
            # XLA marks its own small loops in this way.
            result = jax.jit(function, static_argnums=range(static))(*args)
            return set_xla_metadata(result, xla_cpu_small_call="true", inlineable="false")

        whole = as_one_kernel if self.fused else function
        return jax.jit(whole, static_argnums=range(static), compiler_options=self.options)


def plan_for(objective: TableObjective, workers: int) -> JaxPlan:
    """Choose from the shape of the problem alone, so that a run repeats exactly."""
    if not objective.model.is_built_in:
        return _at_defaults(objective, workers)
    design, width, whole = objective.design, row_bytes(objective), Plan.whole(objective)
    linear = isinstance(objective.model, Linear | Logistic)  # the others are written on Xᵀ
    in_cache, by_matrix = design.rows * width < IN_CACHE, multiplies_by_matrix(objective)
    is_tiny = design.rows * objective.layout.size <= TINY
    if ONE_KERNEL and is_tiny and _is_known(LIBRARY_CALLS, ""):  # one kernel can call no library
        tiny = whole._replace(by_column=design.rows > 32)  # shorter columns fill no vector
        return JaxPlan("tiny", tiny, _options(library=False), linear, fused=True)
    if not by_matrix:  # bound by reading X
        readers = min(workers, design.rows * width // READING_SHARD or 1)
        if linear and ONE_KERNEL and (design.rows >= LONG or not in_cache):
            return _in_strips(design, readers)
        if not in_cache:
            # Powers of two, so that SIMD vectors fill each column with no rows left over.
            rows = next((rows for rows in (2048, 1024, 512, 256) if rows * width <= BLOCK), 64)
            blocks = Plan(design.rows, rows, readers)
            return JaxPlan("blocks", blocks, _options(library=False), linear, fused=ONE_KERNEL)
    mostly_reads = width < 9 / 8 * design.row_bytes and design.rows < SHORT
    if in_cache and (mostly_reads or not by_matrix):
        return JaxPlan("whole", whole, _options(library=not linear, threaded=workers > 1), linear)
    block = BLOCK if 128 * width < BLOCK else 4 * MB  # matrix products need enough rows
    return JaxPlan("blocks", plan_blocks(objective, workers, block, SHARD), _options(library=True))


def _in_strips(design: Rows, workers: int) -> JaxPlan:
    """Take so few rows that the core has fetched the next ones by the end of the backward pass.

    A core fetches furthest ahead when it follows several panels, each in short, even strides.
    """
    if (features := design.columns - design.intercept) <= NARROW:
        strips = Plan(design.rows, 32, workers, panel=1)
    else:  # longer rows fill the cache sooner, so a strip takes fewer
        rows = 24 if design.row_bytes <= 4 * KB else 16 if design.row_bytes <= 32 * KB else 8
        strips = Plan(design.rows, rows, workers, by_column=False, panel=features // 2)
    options = _options(library=False)
    return JaxPlan("strips", strips, options, True, fused=True, implied_ones=design.intercept)


def _at_defaults(objective: TableObjective, workers: int) -> JaxPlan:
    """A user's loss gets no option: under ours, XLA has miscompiled functions such as `atan`."""
    design, blocks = objective.design, Plan.whole(objective)
    if design.rows * row_bytes(objective) > IN_CACHE and design.columns <= WIDE:
        blocks = plan_blocks(objective, workers, BLOCK // 2, SHARD)
    # Most losses are written on X, not Xᵀ, and XLA is fastest when it is stored that way.
    return JaxPlan("defaults", blocks._replace(by_column=False), {})


def _options(library: bool, threaded: bool = False) -> dict[str, Any]:
    """None of these permits fast-math: they choose kernels, and the order of sums."""
    skipped = [
        "transpose-folding",  # it sends products with a transposed θ to a slower kernel
        "tree_reduction_rewriter",  # it stores an array only to sum it
        *([] if threaded else ["cpu-parallel-task-assigner"]),
    ]
    wanted = {
        "xla_disable_hlo_passes": ",".join(skipped),
        "xla_cpu_prefer_vector_width": 512,
        # Level 3 unrolls short loops, which are then neither vectorised nor prefetched.
        "xla_backend_optimization_level": 2,
        # Only matrix products: XLA fuses a sum with the arithmetic before it, a library cannot.
        LIBRARY_CALLS: "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT" if library else "",
    }
    return {name: value for name, value in wanted.items() if _is_known(name, value)}


@cache
def _is_known(option: str, value: Any) -> bool:
    """XLA's options come and go between releases, and it refuses one that it does not have."""
    try:
        jax.jit(lambda x: x, compiler_options={option: value}).lower(0.0).compile()
    except jax.errors.JaxRuntimeError:
        return False
    return True
