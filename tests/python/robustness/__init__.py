"""Limits, bad indices, long use, and files that earlier releases saved."""
