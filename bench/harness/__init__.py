"""What all benchmarks share: loading engines, running them in workers, and reporting the results."""
