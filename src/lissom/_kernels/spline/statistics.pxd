"""The record that every smoothing spline kernel writes for each curve."""

cdef struct SplineStatistics:  # records.SPLINE_STATISTICS_DTYPE
    double df, residual_df, rms_residual, rms_loo_residual
