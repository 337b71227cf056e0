"""Basis specifications, fitted bases, and the function spaces that represent them."""
