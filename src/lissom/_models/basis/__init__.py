"""Regression on a basis."""
