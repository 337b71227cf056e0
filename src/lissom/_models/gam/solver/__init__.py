"""Estimation of the coefficients, smoothing parameters and dispersion."""
