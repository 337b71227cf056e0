"""The methods: each checks its own arguments, runs its kernels and returns a fit."""
