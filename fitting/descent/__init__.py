"""Drive a trainer until there is a reason to stop."""
