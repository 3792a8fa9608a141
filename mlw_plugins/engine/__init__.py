"""Numba and BLAS: distances, sorting, transport and permutations."""
