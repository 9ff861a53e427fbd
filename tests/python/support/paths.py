"""Where the tests find the repository, the build, and what the scripts install for them."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
DATA = ROOT / "tests/python/data"
BUILD = Path(os.environ.get("TERCEL_BUILD", ROOT / "build")).resolve()
LIBRARIES = BUILD / "lib"
COMPAT = LIBRARIES / "tercel/compat"


def named_by(variable, what):
    if not os.environ.get(variable):
        pytest.skip(f"needs {what} in {variable}; see scripts/compare-*")
    return Path(os.environ[variable])
