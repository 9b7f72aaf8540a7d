"""Before a mode may transform a user's code, check that the result is still the same."""
