"""Models for the tasks whose answers can be worked out by eye, and a picture for them."""

import numpy as np

from support.text_models import model

RECIPE = {"tercel.resample": "nearest", "tercel.channel-order": "rgb", "tercel.divisor": "255", "tercel.fit": "stretch"}

# The classes are red, green and blue, scored by their mean level.
COLORS = model(
    "(float[N,3,8,8] x) => (float[N,3] y) { mean = GlobalAveragePool(x) y = Flatten(mean) }",
    RECIPE | {"tercel.activation": "none"},
)


def fixed_rows(shape, rows, side, inputs="", metadata=None):
    """A model that gives the same rows for any picture."""
    port = f"float[{','.join(map(str, shape))}]"
    graph = f"""(float[1,3,{side},{side}] x{inputs}) => ({port} y)
        <{port} rows = {{{",".join(map(str, np.ravel(rows)))}}}, float zero = {{0}}>
        {{ mean = ReduceMean<keepdims=0>(x) nothing = Mul(mean, zero) y = Add(rows, nothing) }}"""
    return model(graph, metadata)


# It finds the top left quarter as class 0, and the bottom right as class 1.
QUARTERS = fixed_rows(
    (1, 2, 6),
    [[0, 0, 16, 16, 0.875, 0], [16, 16, 32, 32, 0.75, 1]],
    32,
    metadata=RECIPE | {"tercel.decoder": "end-to-end"},
)

NEGATIVE = model(
    "(float[1,3,H,W] x) => (float[1,3,H,W] y) <float one = {1}> { y = Sub(one, x) }",
    {"tercel.channel-order": "rgb", "tercel.divisor": "255", "tercel.output-divisor": "255"},
)


def quartered(first=0, second=2):
    """128x64, with one channel lit in the top left quarter and another in the bottom right."""
    picture = np.zeros((64, 128, 3), np.uint8)
    picture[:32, :64, first] = picture[32:, 64:, second] = 255
    return picture
