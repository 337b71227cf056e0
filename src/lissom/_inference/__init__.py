"""Hypothesis tests and information criteria, shared by curves and additive models."""
