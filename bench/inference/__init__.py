"""Benchmarks of a model alone: latency, start-up, memory and CPU time."""
