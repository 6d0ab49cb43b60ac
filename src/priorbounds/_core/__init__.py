"""The compiled core: Cython and OpenMP over the SIMD leaf loops in ``csrc``."""
