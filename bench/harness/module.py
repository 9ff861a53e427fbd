"""Chooses the build of Tercel that this process and its workers import."""

import argparse
import subprocess
import sys
from pathlib import Path

from bench.models.store import ROOT, UnavailableError


def _module_folder(text: str) -> Path:
    if not any(Path(text).glob("tercel/_core*.so")):
        raise argparse.ArgumentTypeError(f"{text} holds no built tercel package")
    return Path(text).resolve()


def add_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--module",
        type=_module_folder,
        metavar="FOLDER",
        help="use the tercel package built in this folder (BUILD/python), and do not build the working tree",
    )


def _build() -> Path:
    folder = ROOT / ".cache" / "bench-module"
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--upgrade", "--target", str(folder)]
    if subprocess.call([*install, "--config-settings", "build-dir=.cache/bench-build", ROOT], stdout=sys.stderr):
        raise UnavailableError("Tercel does not build")
    return folder


def use(folder: Path | None) -> None:
    """Takes the package from `folder` or, given none, from a build of the working tree."""
    sys.path.insert(0, str(folder or _build()))
