"""Fixtures for all Python tests. They test the `tercel` package on the path, and the build in TERCEL_BUILD."""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session")
def shared():
    """The folder of real models and pictures, which is not part of the repository."""
    folder = Path(os.environ.get("TERCEL_SHARED", ROOT.parent / "shared"))
    if not (folder / "models").is_dir():
        pytest.skip(f"needs the real models in {folder}/models (TERCEL_SHARED names another folder)")
    return folder


@pytest.fixture(scope="session")
def cli_path():
    return Path(os.environ.get("TERCEL_BUILD", ROOT / "build")).resolve() / "bin" / "tercel"


@pytest.fixture(scope="session")
def cli(cli_path):
    """Runs the `tercel` command, checks its exit status, and returns the finished process."""

    def run(*arguments, status=0, **options):
        command = [cli_path, *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=300, **options)
        assert result.returncode == status, result.stderr
        return result

    return run
