"""Kernels for products with the block-sparse model matrix of a GAM."""

from functools import partial

from lissom._kernels import import_kernel

__getattr__ = partial(import_kernel, __name__)
