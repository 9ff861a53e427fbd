"""Operators that users supply."""
