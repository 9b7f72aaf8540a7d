"""A user's file or frame in, named numeric columns out."""
