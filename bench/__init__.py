"""The comparison benchmark."""
