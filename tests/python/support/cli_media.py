"""What the tests of classify, detect and filter on media share."""

import json
from pathlib import Path

import numpy as np

from support.text_models import model
from support.toy_tasks import NEGATIVE, RECIPE

FITTED = RECIPE | {"tercel.resample": "linear", "tercel.output-divisor": "255"}

# Its three classes score the mean red, green and blue, from 0 to 1.
MEANS = model("(float[1,3,8,8] x) => (float[1,3,1,1] y) { y = GlobalAveragePool(x) }", FITTED)

# In SSD's layout: a "left" and a "right" object, whose scores are the picture's brightness and half of that.
HALVES = model(
    """(float[1,3,8,8] x) => (float[1,1,2,7] y) <
        float[1,1,2,7] rows = {0, 0, 0, 0.125, 0.5, 0.375, 0.75,  0, 1, 0, 0.625, 0.5, 0.875, 0.75},
        float[1,1,2,7] scores = {0, 0, 1, 0, 0, 0, 0,  0, 0, 0.5, 0, 0, 0, 0}
    > { brightness = ReduceMean(x) scaled = Mul(scores, brightness) y = Add(rows, scaled) }""",
    FITTED | {"tercel.labels": "left\nright", "tercel.decoder": "ssd", "tercel.score": "0.25"},
)


MODELS = {"means.onnx": MEANS, "negative.onnx": NEGATIVE, "halves.onnx": HALVES}


def lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def colours_seen(cli, *arguments, status=0):
    result = cli("classify", "means.onnx", *arguments, "--json", "--raw", status=status)
    by_class = [sorted(line["classes"], key=lambda entry: entry["class"]) for line in lines(result)]
    return np.array([[255 * entry["score"] for entry in entries] for entries in by_class])


def noise(count=1, width=64, height=48):
    return list(np.random.default_rng(1).integers(0, 256, (count, height, width, 3), "u1"))


def files():
    return sorted(str(path) for path in Path().rglob("*") if path.is_file())
