"""Response families and link functions."""
