"""Plumbing that the other folders share. Nothing here is about derivatives."""
