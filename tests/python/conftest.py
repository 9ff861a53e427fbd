"""Fixtures for all Python tests. They test the `tercel` package on the path, and the build in TERCEL_BUILD."""

import importlib.util
import os
import subprocess
import sys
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


@pytest.fixture(params=["cli", "python"])
def command(request, cli_path):
    """The start of a command line: the `tercel` command, or a loop in Python that behaves like it."""
    if request.param == "cli":
        return [cli_path]
    if not importlib.util.find_spec("tercel"):
        pytest.skip("needs the Python module")
    return [sys.executable, ROOT / "tests/python/data/python_command.py"]


@pytest.fixture(scope="session")
def preloading(tmp_path_factory):
    """Builds a C file of data/, and returns an environment in which programs have it preloaded."""

    def build(name):
        library = tmp_path_factory.mktemp("preloaded") / "library.so"
        subprocess.run(["cc", "-shared", "-fPIC", ROOT / "tests/python/data" / name, "-o", library], check=True)
        sanitizing = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
        return os.environ | {"LD_PRELOAD": str(library), "ASAN_OPTIONS": sanitizing}

    return build
