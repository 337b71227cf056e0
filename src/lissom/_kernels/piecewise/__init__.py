"""Peaks, crossings and areas of piecewise polynomials."""

from functools import partial

from lissom._kernels import import_kernel

__getattr__ = partial(import_kernel, __name__)
