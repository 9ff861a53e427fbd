"""The calls of ONNX Runtime's Python module, so that `import tercel as ort` serves a program written for that."""

import functools
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import numpy as np

from tercel import _core
from tercel._arguments import byte_count, integer
from tercel._core import Error, Port
from tercel._hub import Located, Source, locate
from tercel._model import Model
from tercel._origin import Origin
from tercel._session_options import RunOptions, SessionOptions

_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
_TYPE_NAMES = {"float32": "float", "float64": "double"}

_Providers = Sequence[str | tuple[str, Mapping[str, Any]]]


@dataclass(slots=True)
class NodeArg:
    """An input or an output. An open size has the name that the file gives it, or is None."""

    name: str
    type: str
    shape: list[int | str | None]


@dataclass(slots=True)
class ModelMetadata:
    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


def get_available_providers() -> list[str]:
    """CUDA's is among them if a GPU can be used."""
    return [_CPU] if _refusal(_CUDA, {}) else [_CUDA, _CPU]


def get_device() -> str:
    return "CPU" if _refusal(_CUDA, {}) else "GPU"


def set_default_logger_severity(level: int, /) -> None:
    """Has no effect, since Tercel keeps no log."""


class InferenceSession:
    """A `Model` behind ONNX Runtime's calls. It runs on the first usable provider, and warns of earlier ones."""

    def __init__(
        self,
        path_or_bytes: Source,
        sess_options: SessionOptions | None = None,
        providers: _Providers | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        **unused: object,
    ) -> None:
        source = locate(path_or_bytes)
        self._options = sess_options or SessionOptions()
        self._load(source, *_choose(providers, provider_options))

    def set_providers(
        self, providers: _Providers | None = None, provider_options: Sequence[Mapping[str, Any]] | None = None
    ) -> None:
        """Loads the model again, for the first of these that can be used."""
        self._load(self._model._origin.source, *_choose(providers, provider_options))

    def _load(self, source: Located, provider: str, settings: Mapping[str, Any]) -> None:
        options = self._options
        origin = Origin(source, options._operators)
        remake = functools.partial(
            _core.Model,
            threads=integer("threads", max(options.intra_op_num_threads, 0)),
            shapes=None,
            named_sizes={
                name: integer(f"the size {name!r}", size, most=2**63 - 1) for name, size in options._named_sizes.items()
            },
            preprocess=None,
            operators=options._operators,
            keep_on_device=False,
            **(_on_gpu(settings) if provider == _CUDA else _on_cpu(options)),
        )
        self._model = Model._around(remake(source), origin, remake)
        self._dtypes = {port.name: port.dtype for port in self._model.inputs}
        self._providers: dict[str, dict[str, str]] = {provider: {k: str(v) for k, v in settings.items()}, _CPU: {}}

    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], run_options: RunOptions | None = None
    ) -> list[Any]:
        """The named outputs, or else all. A list of numbers takes its input's type."""
        inputs = {
            name: np.asarray(value, self._dtypes.get(name)) if isinstance(value, list) else value
            for name, value in input_feed.items()
        }
        outputs = run_options._stopper.call(self._model.run, inputs) if run_options else self._model.run(inputs)
        for name in output_names or ():
            if name not in outputs:
                raise Error(f"the model has no output {name!r}; it has {', '.join(map(repr, outputs))}")
        return [outputs[name] for name in output_names or outputs]

    def get_inputs(self) -> list[NodeArg]:
        return [_node_arg(port) for port in self._model.inputs]

    def get_outputs(self) -> list[NodeArg]:
        return [_node_arg(port) for port in self._model.outputs]

    def get_modelmeta(self) -> ModelMetadata:
        return ModelMetadata(**self._model._onnx_fields, custom_metadata_map=self._model.metadata)

    def get_providers(self) -> list[str]:
        return list(self._providers)

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return dict(self._providers)

    def get_session_options(self) -> SessionOptions:
        return self._options

    def disable_fallback(self) -> None:
        """Has no effect: a run that fails is never tried on another provider."""

    def __repr__(self) -> str:
        return f"<InferenceSession of {self._model!r}>"


def _node_arg(port: Port) -> NodeArg:
    shape = [symbol or size for size, symbol in zip_longest(port.shape or (), port._symbols)]
    return NodeArg(port.name, f"tensor({_TYPE_NAMES.get(port.dtype.name, port.dtype.name)})", shape)


def _on_cpu(options: SessionOptions) -> dict[str, Any]:
    narrows = options._entries.get("mlas.enable_gemm_fastmath_arm64_bfloat16") == "1"
    return {"device": "cpu", "precision": "f16" if narrows else "f32", "gpu_memory_limit": 0}


def _on_gpu(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {
        "device": f"cuda:{settings.get('device_id', 0)}",
        "precision": "tf32" if str(settings.get("use_tf32")) in ("1", "True") else "f32",
        "gpu_memory_limit": byte_count("gpu_memory_limit", int(settings.get("gpu_mem_limit", 0))),
    }


def _refusal(provider: str, settings: Mapping[str, Any]) -> Error | None:
    try:
        if provider == _CUDA:
            _core.require_gpu(int(settings.get("device_id", 0)))
        elif provider != _CPU:
            raise Error(f"Tercel has no {provider}, only {_CPU} and {_CUDA}")
    except Error as error:
        return error
    return None


def _choose(providers: _Providers | None, options: Sequence[Mapping[str, Any]] | None) -> tuple[str, Mapping[str, Any]]:
    providers = [providers] if isinstance(providers, str) else providers or [_CPU]
    if options and len(options) != len(providers):
        raise ValueError(f"{len(providers)} providers have {len(options)} sets of options")
    offers = [
        (provider, options[index] if options else {}) if isinstance(provider, str) else provider
        for index, provider in enumerate(providers)
    ]
    for offer in offers[:-1]:
        if (refusal := _refusal(*offer)) is None:
            return offer
        warnings.warn(f"passing over {offer[0]}: {refusal}", stacklevel=3)
    if refusal := _refusal(*offers[-1]):
        raise refusal
    return offers[-1]
