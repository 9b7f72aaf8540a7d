"""PyTorch's side: record a function, then go through the record a step at a time."""
