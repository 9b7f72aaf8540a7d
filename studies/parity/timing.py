"""Time `parity` on a transformer: python -m studies.parity.timing DEPTH [FAULT]"""

import resource
import sys
import time

import trigrad

from .ports import transformer

if __name__ == "__main__":
    depth, fault = int(sys.argv[1]), " ".join(sys.argv[2:]) or None
    case = transformer.build(fault, depth, width=368, batch=8, length=128, words=1000)
    start = time.perf_counter()
    print(trigrad.parity(**case))
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    size = sum(p.numel() for p in case["a"].parameters())
    print(f"{depth} layers, {size:,} parameters: {seconds:.1f} s, {peak * 1024 / 1e9:.1f} GB")
