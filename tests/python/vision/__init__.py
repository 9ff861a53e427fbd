"""Frames, pre-processing and the tasks."""
