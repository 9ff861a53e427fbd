"""The `tercel` command. These tests also run against a sanitised build, so they must not need the Python module."""
