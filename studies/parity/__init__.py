"""How often `parity` is right about ports with known faults, and how long it takes."""
