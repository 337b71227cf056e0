"""Smoothing splines under asymmetric losses: expectiles, baselines and quantiles."""

from functools import partial

from lissom._kernels import import_kernel

__getattr__ = partial(import_kernel, __name__)
