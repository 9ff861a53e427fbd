"""Fixtures for all Python tests. They test the `tercel` package on the path, and the build in TERCEL_BUILD."""

import contextlib
import importlib.util
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from support.cli_media import MODELS
from support.paths import BUILD, DATA, ROOT

signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job starts with it ignored.


@pytest.fixture(scope="session")
def shared():
    """The folder of real models and pictures, which is not part of the repository."""
    folder = Path(os.environ.get("TERCEL_SHARED", ROOT.parent / "shared"))
    if not (folder / "models").is_dir():
        pytest.skip(f"needs the real models in {folder}/models (TERCEL_SHARED names another folder)")
    return folder


@pytest.fixture
def picture(shared):
    """Gives a picture as RGB floats, rows first."""
    return lambda name: np.asarray(Image.open(shared / "media" / name).convert("RGB"), np.float32)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working folder."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def stack():
    """Closes what the test enters into it."""
    with contextlib.ExitStack() as entered:
        yield entered


@pytest.fixture
def furnished_folder(folder):
    """A working folder with the models of support/cli_media.py, and a white picture."""
    for name, content in MODELS.items():
        (folder / name).write_bytes(content)
    Image.new("RGB", (160, 120), "white").save(folder / "white.png")


@pytest.fixture(scope="session")
def cli_path():
    return BUILD / "bin/tercel"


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
    return [sys.executable, DATA / "python_command.py"]


@pytest.fixture(scope="session")
def preloading(tmp_path_factory):
    """Builds a C file of data/, and returns an environment in which programs have it preloaded."""

    def build(name):
        library = tmp_path_factory.mktemp("preloaded") / "library.so"
        subprocess.run(["cc", "-shared", "-fPIC", DATA / name, "-o", library], check=True)
        sanitizing = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
        return os.environ | {"LD_PRELOAD": str(library), "ASAN_OPTIONS": sanitizing}

    return build
