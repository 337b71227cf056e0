"""Parsing a formula, and evaluating its expressions on a data frame."""
