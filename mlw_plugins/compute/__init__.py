"""numba and BLAS: arrays in, arrays out."""
