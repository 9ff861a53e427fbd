"""The repository itself: its manual, examples, benchmarks, layers and public surface."""
