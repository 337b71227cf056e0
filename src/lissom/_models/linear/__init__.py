"""Least squares, ridge and lasso."""
