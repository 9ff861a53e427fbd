"""Quantises the catalog's models to int8 with each maker's own tool."""

# mypy: disable-error-code="import-not-found"

import contextlib
import logging
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx

from bench.harness.engines import Inputs
from bench.models import store
from bench.models.catalog import MODELS, SharedModel
from bench.models.store import Workload

_SHARED_PICTURES = ("astronaut.png", "chelsea.png", "coffee.png", "highway.jpg", "plate.png", "street_480x270.png")
_OTHER_PICTURES = 32
_PER_CHANNEL_OPSET = 13


def _by_onnxruntime(source: Path, samples: list[Inputs], target: Path) -> None:
    from onnxruntime import quantization

    model = onnx.load(source)
    if any(not opset.domain and opset.version < _PER_CHANNEL_OPSET for opset in model.opset_import):
        model = onnx.version_converter.convert_version(model, _PER_CHANNEL_OPSET)
    prepared = target.with_name("prepared.onnx")
    onnx.save(model, prepared)
    quantization.quant_pre_process(prepared, prepared, skip_symbolic_shape=True)  # The shapes are static.
    remaining = iter(samples)
    reader = SimpleNamespace(get_next=lambda: next(remaining, None))
    # The default is signed activations, with which ONNX Runtime on x86 leaves many layers in f32.
    unsigned = quantization.QuantType.QUInt8
    quantization.quantize_static(prepared, target, reader, per_channel=True, activation_type=unsigned)
    prepared.unlink()


def _by_nncf(source: Path, samples: list[Inputs], target: Path) -> None:
    import nncf
    import openvino as ov

    nncf.set_log_level(logging.ERROR)
    model = ov.convert_model(source)
    options = {}
    kinds = {node.get_type_name() for node in model.get_ops()}
    if "MVN" in kinds and kinds & {"Softmax", "ScaledDotProductAttention"}:
        # With SmoothQuant, the error of vit_small's output can be as large as the output.
        no_smoothing = nncf.AdvancedSmoothQuantParameters(matmul=-1)
        advanced = nncf.AdvancedQuantizationParameters(smooth_quant_alphas=no_smoothing)
        options = {"model_type": nncf.ModelType.TRANSFORMER, "advanced_parameters": advanced}
    quantized = nncf.quantize(model, nncf.Dataset(samples), subset_size=len(samples), **options)
    ov.save_model(quantized, target, compress_to_fp16=False)


@dataclass(frozen=True)
class Quantizer:
    suffix: str
    quantize: Callable[[Path, list[Inputs], Path], None]


QUANTIZERS = {"ort": Quantizer(".onnx", _by_onnxruntime), "nncf": Quantizer(".xml", _by_nncf)}


def calibration(name: str) -> list[Inputs]:
    """The shared photographs have the faces and text that some of the models look for."""
    shared = [store.shared_file(f"media/{picture}") for picture in _SHARED_PICTURES]
    others = store.pictures_of_the_user(_OTHER_PICTURES) if store.PICTURES else []
    return [store.picture_as_inputs(name, picture) for picture in shared + others]


def get(name: str, quantizer: str) -> Workload:
    """The quantised model, whose input is a photograph."""
    tool, original, source = QUANTIZERS[quantizer], store.get(name), MODELS[name]
    model = store.CACHE / f"{name}.{quantizer}-int8{tool.suffix}"
    workload = Workload(model, model.with_suffix(".npz"), original.model)
    if not (workload.model.exists() and workload.inputs.exists()):
        with tempfile.TemporaryDirectory(dir=store.CACHE) as folder, contextlib.redirect_stdout(sys.stderr):
            tool.quantize(original.model, calibration(name), Path(folder) / model.name)
            for product in Path(folder).iterdir():
                product.replace(store.CACHE / product.name)
        picture = source.picture if isinstance(source, SharedModel) else "chelsea.png"
        inputs = store.picture_as_inputs(name, store.shared_file(f"media/{picture}"))
        np.savez(workload.inputs, allow_pickle=False, **inputs)
    return workload
