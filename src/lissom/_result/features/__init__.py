"""Peaks, crossings and areas of fitted curves."""
