"""The ie_* API: blobs, who owns their memory, and requests' batches. Threads are tested in tests/openvino."""

import itertools

import numpy as np
import pytest

from support import ie_api as ie
from support.arrays import counting
from support.ie_api import Blob, code_of, read, status, tercel_only
from support.ir_text import Ir, gains, negate

SHAPE = (1, 3, 4, 6)


@pytest.mark.parametrize(
    ("layout", "shape", "precision", "size", "byte_size"),
    [
        (ie.NHWC, SHAPE, ie.FP32, 72, 288),
        (ie.SCALAR, (), ie.FP64, 1, 8),
        (ie.NC, (3, 0), ie.U8, 0, 0),
        (ie.C, (16,), ie.Q78, 16, 32),
        (ie.C, (16,), ie.I4, 16, 8),
        (ie.C, (16,), ie.BIN, 16, 2),
        pytest.param(ie.C, (15,), ie.U4, 15, 8, marks=tercel_only),
    ],
)
def test_sizes(layout, shape, precision, size, byte_size):
    blob = Blob.make(layout, shape, precision)
    numbers = [blob.number(what) for what in ("get_layout", "get_precision", "size", "byte_size")]
    assert (blob.shape(), numbers) == (shape, [layout, precision, size, byte_size])
    assert blob.address() == blob.address("blob_get_cbuffer")


def test_the_ranks_that_each_layout_takes():
    fixed = {ie.NCHW: 4, ie.NHWC: 4, ie.OIHW: 4, ie.NCDHW: 5, ie.NDHWC: 5, ie.CHW: 3, ie.HW: 2, ie.NC: 2, ie.CN: 2}
    for layout, rank in itertools.product([*fixed, ie.C, ie.ANY, ie.BLOCKED, ie.SCALAR], range(7)):
        suits = rank in (0, (fixed | {ie.C: 1}).get(layout, rank))
        assert code_of(Blob.make, layout, (2,) * rank) == (0 if suits else -1), (layout, rank)
    assert code_of(Blob.wrap, np.zeros((2, 2), "f4"), ie.NHWC, ie.FP32) == -1


@tercel_only
def test_absurd_blobs():
    for shape in (2**63,), (2**40, 2**40), (2**61,), (2**50,):
        assert code_of(Blob.make, ie.ANY, shape) == -1
    description = ie.Description(ie.ANY, ie.Dims(9), ie.U8)
    assert code_of(ie.get, Blob, "blob_make_memory", ie.c.byref(description)) == -1
    huge = Blob.wrap(np.broadcast_to(np.float32(0), (2**30,)), ie.C, ie.FP32)
    assert (huge.number("size"), code_of(huge.number, "byte_size")) == (2**30, -1)


@pytest.mark.parametrize("size", [0, 4, 16])
def test_preallocated_memory_is_used_in_place(size):
    x, y = counting((4,)), np.zeros(4, "f4")
    request = read(negate((4,))).request()
    request["data"], request["out"] = Blob.wrap(x, ie.C, ie.FP32, size), Blob.wrap(y, ie.C, ie.FP32, size)
    x += 1
    assert request.infer() == 0
    assert (x.tolist(), y.tolist()) == ([1, 2, 3, 4], [-1, -2, -3, -4])
    assert (request["data"].address(), request["out"].address()) == (x.ctypes.data, y.ctypes.data)


def test_a_requests_own_blobs():
    request = read(negate(SHAPE)).request()
    first, second = request["out"], request["out"]
    assert first.value != second.value
    addresses = first.address(), request["data"].address()
    for value in 1, 2:
        request.run(value)
        assert (second.address(), request["data"].address()) == addresses
        assert np.all(first.view() == -value)
        assert np.all(request["data"].view() == value)
    assert [address % 16 for address in addresses] == [0, 0]


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_handles_are_freed_in_any_order(order):
    network = read(gains((2,), [2, 3]))
    executable = network.load()
    request = executable.request()
    for index in order:
        (network.core, network, executable)[index].free()
        assert request.run(index).tolist() == [2 * index, 3 * index]
    blob = request["out"]
    request.free()
    assert blob.view().tolist() == [2 * order[-1], 3 * order[-1]]


@pytest.mark.parametrize("port", ["data", "out"])
def test_blobs_that_do_not_fit(port):
    request = read(negate(SHAPE)).request()
    for name in "other", "":
        assert (code_of(request.__getitem__, name), request.set(name, Blob.make(ie.NCHW, SHAPE))) == (-1, -5)
    assert request.set(port, Blob.make(ie.NCHW, SHAPE, ie.U8)) == -4
    assert request.set(port, Blob.make(ie.NCHW, (1, 3, 4, 5))) == -1
    for layout, shape in (ie.NCHW, (1, 3, 6, 4)), (ie.CHW, (3, 4, 6)), (ie.NHWC, SHAPE):
        assert request.set(port, Blob.make(layout, shape)) == -4
    assert request.set(port, Blob.make(ie.ANY, SHAPE)) == 0
    assert read(negate((2, 3))).request().set(port, Blob.make(ie.HW, (2, 3))) == 0
    assert read(negate((1, 1, 2, 2))).request().set(port, Blob.make(ie.NHWC, (1, 1, 2, 2))) == -4
    assert np.all(request.run(1) == -1)


def test_deallocating():
    request = read(negate((4,))).request()
    other = request["data"]
    request["data"].free("deallocate")
    assert (other.address(), request.infer()) == (None, -1)

    x = counting((4,))
    blob = Blob.wrap(x, ie.C, ie.FP32)
    assert request.run(blob).tolist() == [0, -1, -2, -3]
    blob.free("deallocate")
    assert x.tolist() == [0, 1, 2, 3]


def test_regions():
    parent = Blob.of(counting((2, 3, 6, 8), "u1"), ie.NHWC)
    region = parent.roi(1, 2, 1, 5, 4)
    assert (region.shape(), region.number("get_layout")) == ((1, 3, 4, 5), ie.NHWC)
    assert (region.number("size"), region.number("byte_size"), region.address()) == (60, 60, parent.address())
    for outside in (2, 0, 0, 1, 1), (0, 4, 0, 5, 1), (0, 0, 3, 1, 4):
        assert code_of(parent.roi, *outside) == -1
    assert code_of(Blob.make(ie.CHW, (3, 4, 4)).roi, 0, 0, 0, 1, 1) == -1
    assert (
        read(negate((1, 3, 4, 5))).set(input_precision=ie.U8, input_layout=ie.NHWC).request().set("data", region) == -4
    )
    region.free("deallocate")
    assert np.array_equal(parent.view(), counting((2, 3, 6, 8)))


@tercel_only
def test_a_region_whose_end_overflows():
    assert code_of(Blob.make(ie.NCHW, SHAPE).roi, 0, 1, 0, 2**64 - 1, 1) == -1


def fixed_batch():
    ir = Ir()
    rows = ir.layer("Reshape", "rows", ir.parameter("data", (4, 2)), ir.constant([4, 2, 1], "i8"), special_zero="false")
    return ir.results(ir.layer("Negative", "out", rows))


@pytest.mark.parametrize("model", [negate((4, 2)), pytest.param(fixed_batch(), marks=tercel_only)])
@pytest.mark.parametrize("on_core", [False, True])
def test_dynamic_batch(model, on_core):
    network = read(model)
    assert status("infer_request_set_batch", network.request(), 2) == -1
    assert not on_core or network.core.configure(DYN_BATCH_ENABLED="YES") == 0
    request = network.request(**({} if on_core else {"DYN_BATCH_ENABLED": "YES"}))
    assert [status("infer_request_set_batch", request, batch) for batch in (0, 5, -1)] == [-1, -1, -1]
    assert request.run(1).reshape(4, 2)[:, 0].tolist() == [-1] * 4
    for batch, expected in (3, [-3, -3, -3, -1]), (1, [-1, -3, -3, -1]), (4, [-4] * 4):
        assert status("infer_request_set_batch", request, batch) == 0
        assert request.run(batch).reshape(4, 2)[:, 1].tolist() == expected
        assert request["data"].shape() == (4, 2)
