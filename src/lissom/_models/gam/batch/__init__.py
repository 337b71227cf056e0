"""One additive model for many responses, or for each group of rows."""
