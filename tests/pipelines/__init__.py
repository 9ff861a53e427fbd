"""Compares the tasks with the pipelines that models come with."""
