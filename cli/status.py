"""What a command's exit status means."""

FINE, FAILED, BAD_INPUT, INCONCLUSIVE, INTERRUPTED = 0, 1, 2, 3, 130


def status_of(outcome: str) -> int:
    """Return the status for any command's verdict, or for the way in which a descent ended."""
    if outcome in ("wrong", "mismatch", "diverged"):
        return FAILED
    return {"inconclusive": INCONCLUSIVE, "interrupted": INTERRUPTED}.get(outcome, FINE)
