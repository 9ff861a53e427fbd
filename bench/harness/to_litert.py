"""Converts model.onnx to converted.tflite, which LiteRT's own tool quantises to int8 on some samples.

The models are in the working folder, and the argument is an .npy file of inputs. This script runs in an environment of
its own, with requirements-litert.txt.
"""

# mypy: disable-error-code="import-not-found, import-untyped"

import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx2tf
import onnxruntime as ort
import onnxsim
import tensorflow as tf


def _in_shape(tensor: Any, shape: list[int]) -> Any:
    """onnx2tf moves channels to the last axis, but the ports should be as the other engines have them."""
    axes = list(range(len(shape)))
    for order in axes, [0, *axes[2:], 1], [0, axes[-1], *axes[1:-1]]:
        if [tensor.shape[axis] for axis in order] == shape:
            return tf.transpose(tensor, order)
    raise ValueError(f"expected the shape {shape}, got {tensor.shape}")


def main() -> None:
    samples = np.load(sys.argv[1])
    session = ort.InferenceSession("model.onnx")
    port = session.get_inputs()[0].name
    shapes = [list(output.shape) for output in session.run(None, {port: samples[0]})]
    is_channels_last = samples.shape[-1] == 3
    # Without this file, onnx2tf downloads pictures to check its work on.
    noise = np.random.default_rng(0).random((20, 128, 128, 3), np.float32)
    np.save("calibration_image_sample_data_20x128x128x3_float32.npy", noise)
    simplified, _ = onnxsim.simplify("model.onnx")  # onnx2tf would do this in place.
    network = onnx2tf.convert(
        onnx_graph=simplified,
        keep_shape_absolutely_input_names=[port] if is_channels_last else None,
        not_use_onnxsim=True,
        output_integer_quantized_tflite=True,  # Or MaxPool is padded with a value that cannot be quantised.
        disable_model_save=True,
        verbosity="error",
    )

    def run(images: Any) -> list[Any]:
        outputs = tf.nest.flatten(network(_in_shape(images, list(network.input.shape))))
        return [_in_shape(output, shape) for output, shape in zip(outputs, shapes, strict=True)]

    function = tf.function(run).get_concrete_function(tf.TensorSpec(samples.shape[1:]))
    converter = tf.lite.TFLiteConverter.from_concrete_functions([function])
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: ([sample] for sample in samples)
    Path("converted.tflite").write_bytes(converter.convert())


if __name__ == "__main__":
    main()
