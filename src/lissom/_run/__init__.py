"""Running kernels: threads, progress, interruption and statuses."""
