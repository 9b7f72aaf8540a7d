"""Time `parity` on a transformer: python -m studies.parity.timing DEPTH [FAULT | AdamW]"""

import resource
import sys
import time

import optax
import torch

import trigrad

from .ports import transformer

if __name__ == "__main__":
    depth, fault = int(sys.argv[1]), " ".join(sys.argv[2:]) or None
    fault, has_optimizers = None if fault == "AdamW" else fault, fault == "AdamW"
    case = transformer.build(fault, depth, width=368, batch=8, length=128, words=1000)
    if has_optimizers:
        case["optimizers"] = torch.optim.AdamW, optax.adamw(1e-3, weight_decay=1e-2)
    start = time.perf_counter()
    print(trigrad.parity(**case))
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    size = sum(p.numel() for p in case["a"].parameters())
    print(f"{depth} layers, {size:,} parameters: {seconds:.1f} s, {peak * 1024 / 1e9:.1f} GB")
