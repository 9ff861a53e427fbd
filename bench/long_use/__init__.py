"""Checks that long use holds memory flat, and that large graphs load in linear time."""
