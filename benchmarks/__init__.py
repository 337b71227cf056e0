"""The asv suite, and the comparison with peers."""
