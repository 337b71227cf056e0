"""lissom beside its peers, in one run: `python -m benchmarks.compare [words in a job's name]`."""
