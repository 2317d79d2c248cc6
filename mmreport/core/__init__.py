"""The numba kernels and the searches: arrays in, arrays out."""
