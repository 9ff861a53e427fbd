"""Quantised models, and the precision f16 on the CPU."""
