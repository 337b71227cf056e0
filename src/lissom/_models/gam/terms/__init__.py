"""The term types of an additive model, one in each module, and their shared components."""
