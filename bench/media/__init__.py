"""Benchmarks of whole jobs on pictures, video and cameras."""
