"""Shared by all kernels: SIMD, buffers, Cholesky, scalar search and preprocessing."""

from functools import partial

from lissom._kernels import import_kernel

__getattr__ = partial(import_kernel, __name__)
