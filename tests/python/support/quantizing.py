"""Small float models with random weights, and pictures and arrays to quantise them on."""

import numpy as np
import onnx
import onnxruntime as ort
import tercel
from PIL import Image

from support.onnx_oracle import normal, parse, session

PAD = "<pads=[1,1,1,1]>"


def weights(*shape, seed=0):
    """They keep a layer's output about as large as its input."""
    return normal(*shape, seed=seed) * np.float32(np.prod(shape[1:]) ** -0.5)


def save(path, text, opset=18, ir_version=10, metadata=None, **constants):
    model = parse(text, opset, ir_version, **constants)
    del model.opset_import[1:]
    onnx.helper.set_model_props(model, metadata or {})
    onnx.save(model, path)
    return path


def classifier(path="classifier.onnx", metadata=None, port="x", side=32):
    text = f"""(float[N,3,{side},{side}] {port}) => (float[N,10] y) {{
        a = Conv<strides=[2,2]>({port}, first, bias)  b = Relu(a)  c = Conv{PAD}(b, second)  d = Relu(c)
        mean = GlobalAveragePool(d)  flat = Flatten(mean)  y = Gemm<transB=1>(flat, last)
    }}"""
    layers = {"first": weights(32, 3, 3, 3), "second": weights(64, 32, 3, 3), "last": 4 * weights(10, 64)}
    return save(path, text, metadata=metadata, bias=normal(32), **layers)


def pictures(count, width=48, height=40):
    """Each has colours and blotches of its own."""
    random = np.random.default_rng(0)
    blotches = (random.uniform(0, 160, 3) + random.uniform(0, 95, (5, 6, 3)) for _ in range(count))
    return [np.asarray(Image.fromarray(each.astype("u1")).resize((width, height))) for each in blotches]


def write_pictures(folder, count):
    folder.mkdir(exist_ok=True)
    for number, picture in enumerate(pictures(count)):
        Image.fromarray(picture).save(folder / f"{number:02}.png")


def arrays(count, *shape, first=1):
    return [normal(*shape, seed=seed) for seed in range(first, first + count)]


def relative_error(got, expected):
    return float(np.std(got - expected, dtype=float) / np.std(expected, dtype=float))


def errors_of(original, quantized, feed):
    """The worst output's error against the float model. The file must be valid, and the same to ONNX Runtime."""
    model = onnx.load(quantized)
    onnx.checker.check_model(model, full_check=True)
    expected, got = (list(tercel.Model(path).run(feed).values()) for path in (original, quantized))
    error = max(map(relative_error, got, expected))
    for level in ort.GraphOptimizationLevel.ORT_DISABLE_ALL, ort.GraphOptimizationLevel.ORT_ENABLE_ALL:
        # Where the two round a tie differently, they drift apart by up to the noise of quantising itself.
        assert max(map(relative_error, session(model, level).run(None, feed), got)) <= error + 1e-5
    return error
