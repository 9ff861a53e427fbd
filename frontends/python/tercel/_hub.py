"""Finding a model, which may be named as on Hugging Face."""

import glob
import os
import re
from pathlib import Path, PurePosixPath

from tercel import _core
from tercel._files import error_about

Located = str | os.PathLike[str] | bytes
Source = Located | bytearray | memoryview

_NAME = re.compile(r"(?P<repository>\w[\w.-]*/\w[\w.-]*)(@(?P<revision>[^/]+))?(/(?P<file>.+))?")
_USUAL_FILES = ["model.onnx", "onnx/model.onnx", "openvino_model.xml"]
_MODEL_SUFFIXES = (".onnx", ".xml", ".tercel")
_OTHER_SUFFIXES = (".bin", ".engine", ".ort", ".pb", ".pt", ".pth", ".safetensors", ".tflite")
_CONFIGS = ["config.json", "preprocessor_config.json", "processor_config.json", "metadata.yaml"]


def locate(source: Source) -> Located:
    """A model's file or its bytes. `hf://OWNER/NAME[@REVISION][/FILE]` and a bare `OWNER/NAME` are downloaded."""
    if isinstance(source, str | os.PathLike) and os.path.isdir(source):
        return _core.find_model(source)
    if isinstance(source, bytes | os.PathLike):
        return source
    if not isinstance(source, str):
        try:
            return bytes(memoryview(source))
        except TypeError:
            raise TypeError("a model is a path, ONNX bytes or a Hugging Face name") from None
    if not source.startswith("hf://") and not _is_bare_name(source):
        return source
    name = _NAME.fullmatch(source.removeprefix("hf://"))
    if name is None or ".." in source.split("/"):
        raise error_about(source, "expected hf://OWNER/NAME[@REVISION][/FILE]", "invalid_argument")
    try:
        return _download(name["repository"], name["revision"], name["file"])
    except ImportError as error:
        raise error_about(source, "not a file, and a model from Hugging Face needs the extra tercel[hub]") from error
    except Exception as error:  # The hub's client has no one base class for its errors.
        raise error_about(source, f"not a file, and Hugging Face does not give it: {error}") from error


def _is_bare_name(source: str) -> bool:
    """Not what ends as a model's file does, nor what starts with a folder that is here."""
    name = _NAME.fullmatch(source)
    if name is None or name["file"] or source.lower().endswith(_MODEL_SUFFIXES + _OTHER_SUFFIXES):
        return False
    return not os.path.lexists(source.partition("/")[0])


def _with_companions(file: str) -> list[str]:
    """Patterns for a model, its weights and the files that say how it is used."""
    path = PurePosixPath(glob.escape(file))
    beside = [path.with_suffix(suffix) for suffix in (".bin", ".data", ".tercel.json")]
    return [f"{path}*", *map(str, beside), *_CONFIGS, *(str(path.with_name(name)) for name in _CONFIGS)]


def _download(repository: str, revision: str | None, file: str | None) -> Path:
    import huggingface_hub

    # Asking by name, and not from a listing, also works offline.
    for choice in [file] if file else _USUAL_FILES:
        folder = huggingface_hub.snapshot_download(
            repository, revision=revision, allow_patterns=_with_companions(choice)
        )
        if (path := Path(folder, choice)).is_file():
            return path
    if file:
        raise LookupError(f"it has no file {file}")
    files = huggingface_hub.list_repo_files(repository, revision=revision)
    models = [each for each in files if each.endswith(_MODEL_SUFFIXES)]
    if len(models) > 1:
        raise LookupError(f"name one of its models as hf://{repository}/FILE: {', '.join(models)}")
    if not models:
        raise LookupError("it has no ONNX or OpenVINO IR model")
    return _download(repository, revision, models[0])
