"""What the comparisons with other engines share: bench/'s ways to run a program, and the paths that scripts give."""

import os
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT))

from bench import ffmpeg, ffmpeg_onnx  # noqa: E402
from bench.agreement import DisagreementError  # noqa: E402

__all__ = ["ROOT", "DisagreementError", "ffmpeg", "ffmpeg_onnx", "named_by"]


def named_by(variable, what):
    if not os.environ.get(variable):
        pytest.skip(f"needs {what} in {variable}; see scripts/compare-*")
    return Path(os.environ[variable])
