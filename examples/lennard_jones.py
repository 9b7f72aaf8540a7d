"""Seven atoms under the Lennard-Jones potential. Minus the gradient is the force on each atom.

trigrad compare examples/lennard_jones.py:objective --optimizer momentum

They settle into a ring of five with one atom above and one below, at an energy of −16.505 ε.
"""

import numpy as np

import trigrad


def energy(atoms, i, j, *, xp):
    """Each pair (i, j) at a distance r adds 4(r⁻¹² − r⁻⁶). With s = r⁻⁶, that is 4(s² − s)."""
    d = atoms[i] - atoms[j]
    s = xp.sum(d * d, axis=1) ** -3
    return 4 * xp.sum(s**2 - s)


def gradient(atoms, i, j):
    """∂E/∂s = 4(2s − 1) and ∂s/∂d = −6s·d/r². Their product goes to i, and its negative to j."""
    d = atoms[i] - atoms[j]
    r2 = np.sum(d * d, axis=1, keepdims=True)
    s = r2**-3
    by_pair = 4 * (2 * s - 1) * (-6 * s * d / r2)
    total = np.zeros_like(atoms)
    np.add.at(total, i, by_pair)
    np.add.at(total, j, -by_pair)
    return total


angles = 2 * np.pi * np.arange(5) / 5
ring = np.column_stack([np.cos(angles), np.sin(angles), np.zeros(5)])
shaken = np.vstack([ring, [0, 0, 1], [0, 0, -1]]) + np.random.default_rng(0).normal(0, 0.1, (7, 3))
objective = trigrad.Objective(energy, shaken, gradient, args=np.triu_indices(7, 1))
