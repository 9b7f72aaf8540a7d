"""Call the user's code as it was written, and make it flat. Start at `operation.py`."""
