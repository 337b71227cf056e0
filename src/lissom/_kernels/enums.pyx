"""Builds the Python classes of the enumerations in `enums.pxd`."""

# Cython's base class accepts any integer. The public class must raise ValueError, as IntEnum does.
globals()["Status"]._missing_ = classmethod(lambda cls, value: None)
