"""Wait for a framework's worker threads to stop spinning."""

from time import perf_counter, process_time, sleep


def wait_until_idle(at_most: float = 0.5) -> None:
    """BLAS and OpenMP workers spin for a while after a call, and would slow whoever runs next."""
    deadline = perf_counter() + at_most
    while perf_counter() < deadline:
        used = process_time()
        sleep(0.005)  # longer than a scheduler tick, at which other threads' time is counted
        if process_time() - used < 0.001:
            return
