"""Ending a run or a load early: Ctrl-C, asyncio's cancellation and `RunOptions.terminate`."""

import asyncio
import os
import signal
import threading
from functools import partial

import numpy as np
import pytest
import tercel
from numpy.testing import assert_array_equal

from support.text_models import ARITHMETIC, A, B, model
from support.toy_tasks import COLORS, quartered

COUNTER = model("""(int64 turns, float[1] x) => (float[1] y) <bool go = {1}> {
    y = Loop(turns, go, x) <body = turn (int64 i, bool c, float[1] a) => (bool d, float[1] b) <float one = {1}> {
        d = Identity(c) b = Add(a, one) }> }""")
THREE_TURNS = {"turns": np.int64(3), "x": np.float32([0])}
ENDLESS = THREE_TURNS | {"turns": np.int64(2**62)}


def test_ctrl_c_ends_a_run_and_the_model_goes_on():
    counter = tercel.Model(COUNTER)
    threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        counter.run(ENDLESS)
    assert counter.run(THREE_TURNS)["y"] == 3


def slow_to_load(products=2000):
    """Its weights take minutes to compute."""
    chain = " ".join(f"m{i + 1} = MatMul(m{i}, m0)" for i in range(products))
    return model(f"""(float[1, 3, 1000, 1000] x) => (float[1, 3, 1000, 1000] y) <int64[2] size = {{1000, 1000}}> {{
        m0 = ConstantOfShape<value = float[1] {{0.001}}>(size) {chain} y = Mul(x, m{products}) }}""")


@pytest.mark.parametrize("load", [tercel.Model, tercel.InferenceSession, partial(tercel.Filter, divisor=255)])
def test_ctrl_c_ends_a_load(load):
    content = slow_to_load()
    threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        load(content)


def test_awaiting_gives_what_a_call_gives():
    arithmetic, classify = tercel.Model(ARITHMETIC), tercel.Classifier(COLORS)

    async def both():
        return await asyncio.gather(arithmetic.run_async({"a": A, "b": B}), classify.run_async(quartered()))

    outputs, classes = asyncio.run(both())
    assert_array_equal(outputs["sum"], A + B)
    assert classes == classify(quartered())
    with pytest.raises(tercel.Error, match="'b'"):
        asyncio.run(arithmetic.run_async({"a": A}))


def test_cancelling_ends_the_run():
    # asyncio.run joins its threads, so it would not return if the run went on.
    with pytest.raises(asyncio.TimeoutError):
        asyncio.run(asyncio.wait_for(tercel.Model(COUNTER).run_async(ENDLESS), 0.1))


def test_terminate():
    session, options = tercel.InferenceSession(COUNTER), tercel.RunOptions()
    threading.Timer(0.1, setattr, (options, "terminate", True)).start()
    with pytest.raises(tercel.Error, match="cancelled") as caught:
        session.run(None, ENDLESS, options)
    assert caught.value.code == "cancelled"
    options.terminate = False
    assert session.run(None, THREE_TURNS, options) == [3]
