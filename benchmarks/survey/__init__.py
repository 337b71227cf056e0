"""Timings without a peer: every call, the general limits, and a cube larger than memory."""
