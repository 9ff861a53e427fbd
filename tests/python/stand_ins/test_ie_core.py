"""The ie_* API: devices, settings, plugins, and export and import."""

import ctypes as c
import os
import re
from pathlib import Path

import numpy as np
import pytest

from support import ie_api as ie
from support.arrays import counting
from support.ie_api import Core, Executable, code_of, get, status, tercel_only, text
from support.ir_text import gains, negate
from support.paths import COMPAT, DATA, ROOT

HEADER = ROOT / "frontends/openvino/include/c_api/ie_c_api.h"
DECLARED = re.findall(r"^(\w+) ie_(\w+)\((.*?)\);", HEADER.read_text(), re.MULTILINE | re.DOTALL)
CPU_PLUGIN = "openvino_intel_cpu_plugin"
DEFAULTS = {
    "CPU_THREADS_NUM": "0",
    "CPU_THROUGHPUT_STREAMS": "1",
    "CPU_BIND_THREAD": "YES",
    "PERF_COUNT": "NO",
    "DYN_BATCH_ENABLED": "NO",
    "DYN_BATCH_LIMIT": "0",
    "ENFORCE_BF16": "NO",
    "EXCLUSIVE_ASYNC_REQUESTS": "NO",
    "PERFORMANCE_HINT": "LATENCY",
    "PERFORMANCE_HINT_NUM_REQUESTS": "0",
    "DEVICE_ID": "",
    "DUMP_EXEC_GRAPH_AS_DOT": "",
}


def plugins_xml(folder, name, location=f"lib{CPU_PLUGIN}.so", properties=""):
    path = folder / "plugins.xml"
    path.write_text(f'<ie><plugins><plugin name="{name}" location="{location}">{properties}</plugin></plugins></ie>')
    return path


def loads_on(core, device):
    return code_of(core.read(negate((2,))).load, device)


@pytest.mark.parametrize("name", ["libinference_engine_c_api.so", "libopenvino_c.so", "libopenvino.so"])
def test_each_name_has_every_function(name):
    library = c.CDLL(str(COMPAT / name))
    assert len({function for _, function, _ in DECLARED} - {"shutdown"}) == 74
    assert [function for _, function, _ in DECLARED if not hasattr(library, f"ie_{function}")] == []


def test_the_headers_numbers_are_those_that_these_tests_use():
    numbers = {name.removeprefix("RESIZE_"): int(n) for name, n in re.findall(r"(\w+) = (\d+)", HEADER.read_text())}
    assert numbers == {"OK": 0} | {name: n for name, n in vars(ie).items() if name.isupper() and isinstance(n, int)}


def test_null_is_refused_in_every_place():
    """What is not NULL here is never looked at."""
    optional = {"core_read_network": ["weights"], "core_set_config": ["device"]}
    checked = 0
    for result, function, declaration in DECLARED:
        parameters = [(part.split()[-1], "*" in part) for part in declaration.split(",")]
        allowed = ["config"] if re.search("load|import", function) else optional.get(function, [])
        for null, is_pointer in parameters:
            if result == "IEStatusCode" and is_pointer and null not in allowed:
                arguments = [None if name == null else c.create_string_buffer(128) for name, _ in parameters]
                assert status(function, *arguments, 0) == -1, (function, null)
                checked += 1
    assert checked > 150


@tercel_only
def test_freeing_nothing():
    for result, function, _ in DECLARED:
        if result == "void":
            zeros = c.create_string_buffer(32)
            status(function, None)
            status(function, zeros)
            assert zeros.raw == bytes(32)


def test_a_failure_leaves_the_result_untouched():
    core, handle = Core.create(), c.c_void_p(1234)
    assert status("core_read_network", core, "missing.xml", None, c.byref(handle)) == -12
    assert handle.value == 1234
    assert loads_on(core, "CPU") == 0


@tercel_only
def test_error_text(monkeypatch, capfd):
    core = Core.create()
    last_error = ie.library().tercel_last_error
    last_error.restype = c.c_char_p
    assert code_of(core.read, Path("missing.xml")) == -12
    assert last_error() == b"missing.xml: cannot open the file: No such file or directory"
    assert capfd.readouterr().err == ""
    monkeypatch.setenv("TERCEL_LOG", "1")
    assert core.configure(SPEED="HIGH") == -5
    assert capfd.readouterr().err == "tercel: ie_core_set_config: there is no setting 'SPEED'\n"


def test_versions():
    function = ie.library().ie_c_api_version
    function.restype = ie.struct("ApiVersion", text=c.c_char_p)
    version = function()
    build = version.text
    assert build.startswith(b"2")
    assert (b"Tercel" in build) == (not ie.REFERENCE)
    status("version_free", c.byref(version))
    assert version.text is None

    core = Core.create()
    versions = get(ie.Versions, "core_get_versions", core, "CPU")
    cpu = versions.versions[0]
    assert (versions.count, cpu.major, cpu.minor, cpu.device, cpu.build) == (1, 2, 1, b"CPU", build)
    assert cpu.about
    status("core_versions_free", c.byref(versions))
    assert not versions.versions


def test_devices():
    core = Core.create()
    devices = get(ie.Devices, "core_get_available_devices", core)
    assert devices.devices[: devices.count] in ([b"CPU"], [b"CPU", b"GPU"])
    status("core_available_devices_free", c.byref(devices))
    assert (bool(devices.devices), devices.count) == (False, 0)
    for device in "CPU", "AUTO", "AUTO:CPU", "HETERO:CPU", "MULTI:CPU":
        assert loads_on(core, device) == 0, device
    for device in "CPU.0", "", "GPU.99", "cpu":
        assert loads_on(core, device) == -1, device
    assert code_of(get, ie.Versions, "core_get_versions", core, "cpu") == -1
    assert code_of(text, "core_get_metric", core, "cpu", "FULL_DEVICE_NAME") == -1
    assert code_of(core.setting, "PERF_COUNT", "cpu") == -1
    assert core.configure("cpu", PERF_COUNT="YES") == -1


def test_core_metrics():
    core = Core.create()

    def metric(key):
        return text("core_get_metric", core, "CPU", key)

    def numbers(key):
        return list(get(ie.Param, "core_get_metric", core, "CPU", key).numbers)

    assert metric("OPTIMIZATION_CAPABILITIES").endswith("FP32, FP16, INT8, BIN")
    assert metric("AVAILABLE_DEVICES") == ""
    assert metric("FULL_DEVICE_NAME").strip() in Path("/proc/cpuinfo").read_text()
    assert set(metric("SUPPORTED_CONFIG_KEYS").split(", ")) == set(DEFAULTS)
    assert numbers("RANGE_FOR_ASYNC_INFER_REQUESTS") == [1, 1, 1]
    assert numbers("RANGE_FOR_STREAMS")[:2] in ([1, os.cpu_count()], [1, len(os.sched_getaffinity(0))])
    boolean = ie.Param(numbers=(7, 8, 9))
    assert status("core_get_metric", core, "CPU", "IMPORT_EXPORT_SUPPORT", c.byref(boolean)) == 0
    assert list(boolean.numbers) == [7, 8, 9]
    listed = metric("SUPPORTED_METRICS").split(", ")
    assert "FULL_DEVICE_NAME" in listed
    assert {code_of(numbers, key) for key in listed} == {0}
    assert code_of(metric, "SPEED") == -1


@tercel_only
def test_a_param_that_holds_numbers_can_be_freed():
    param = get(ie.Param, "core_get_metric", Core.create(), "CPU", "RANGE_FOR_STREAMS")
    status("param_free", c.byref(param))
    assert param.text is None


def test_settings():
    core = Core.create()
    defaults = DEFAULTS | ({"ENFORCE_BF16": core.setting("ENFORCE_BF16")} if ie.REFERENCE else {})
    assert {key: core.setting(key) for key in DEFAULTS} == defaults
    assert core.configure() == 0
    assert core.configure(CPU_THREADS_NUM=2, PERF_COUNT="YES", NUM_STREAMS=2, CACHE_DIR="") == 0
    assert [core.setting(key) for key in ("CPU_THREADS_NUM", "PERF_COUNT", "CPU_THROUGHPUT_STREAMS")] == [
        "2",
        "YES",
        "2",
    ]
    assert core.configure(CPU_THROUGHPUT_STREAMS="CPU_THROUGHPUT_AUTO", PERFORMANCE_HINT="THROUGHPUT") == 0
    for settings, code in ({"SPEED": 1}, -5), ({"CPU_THREADS_NUM": "many"}, -1), ({"PERF_COUNT": "1"}, -1):
        assert core.configure(**settings) == code
        assert code_of(core.read(negate((2,))).load, **settings) == code
    assert code_of(core.setting, "SPEED") == -1


def test_where_a_list_of_settings_ends():
    core = Core.create()
    assert status("core_set_config", core, c.byref(ie.Config(b"PERF_COUNT", b"YES", None)), None) == 0
    assert core.setting("PERF_COUNT") == "YES"
    unknown = ie.Config(b"SPEED", b"1", None)
    assert status("core_set_config", core, c.byref(ie.Config(None, b"1", c.addressof(unknown))), "CPU") == 0
    assert code_of(get, Executable, "core_load_network", core, core.read(negate((2,))), "CPU", None) == 0


@tercel_only
def test_settings_for_every_device_after_a_load():
    core = Core.create()
    assert loads_on(core, "CPU") == 0
    assert core.configure(None, CPU_THREADS_NUM=1) == 0
    assert core.configure(CPU_THREADS_NUM=2, SPEED=1) == -5
    assert core.setting("CPU_THREADS_NUM") == "1"


def test_an_executables_settings_and_metrics():
    core = Core.create()
    assert core.configure(PERF_COUNT="YES", CPU_THREADS_NUM=1) == 0
    executable = core.read(negate((2,))).load(CPU_THREADS_NUM=2, CPU_THROUGHPUT_STREAMS=2)
    assert core.configure(PERF_COUNT="NO") == 0
    assert [text("exec_network_get_config", executable, key) for key in ("PERF_COUNT", "CPU_THREADS_NUM")] == [
        "YES",
        "2",
    ]
    assert text("exec_network_get_metric", executable, "NETWORK_NAME") == "test"
    assert "NETWORK_NAME" in text("exec_network_get_metric", executable, "SUPPORTED_METRICS").split(", ")
    assert "PERF_COUNT" in text("exec_network_get_metric", executable, "SUPPORTED_CONFIG_KEYS").split(", ")
    assert get(ie.Param, "exec_network_get_metric", executable, "OPTIMAL_NUMBER_OF_INFER_REQUESTS").numbers[0] == 2
    assert code_of(text, "exec_network_get_metric", executable, "SPEED") == -1
    assert code_of(text, "exec_network_get_config", executable, "SPEED") == -1
    assert status("exec_network_set_config", executable, c.byref(ie.Config(b"PERF_COUNT", b"NO", None))) == -2


def test_plugins_xml(tmp_path):
    properties = '<properties><property key="CPU_THREADS_NUM" value="1"/></properties>'
    core = Core.create(plugins_xml(tmp_path, "OTHER", properties=properties))
    assert (loads_on(core, "OTHER"), loads_on(core, "CPU")) == (0, 0)
    assert (core.setting("CPU_THREADS_NUM", "OTHER"), core.setting("CPU_THREADS_NUM")) == ("1", "0")
    assert loads_on(Core.create(COMPAT / "plugins.xml"), "CPU") == 0

    assert status("core_register_plugins", core, plugins_xml(tmp_path, "THIRD")) == 0
    assert loads_on(core, "THIRD") == 0
    assert status("core_register_plugins", core, plugins_xml(tmp_path, "THIRD")) == -1
    (tmp_path / "damaged.xml").write_text("<ie><plugins>")
    for name in "damaged.xml", "missing.xml":
        assert code_of(Core.create, tmp_path / name) == -1
        assert status("core_register_plugins", core, tmp_path / name) == -1


def test_registering_plugins():
    core = Core.create()
    assert status("core_register_plugin", core, "no_such_library", "ABSENT") == 0
    assert loads_on(core, "ABSENT") == -7
    for name in "CPU", "ABSENT", "A.B":
        assert status("core_register_plugin", core, CPU_PLUGIN, name) == -1
    for name, library in ("ONE", CPU_PLUGIN), ("TWO", f"lib{CPU_PLUGIN}.so"):
        assert status("core_register_plugin", core, library, name) == 0
        assert status("core_unregister_plugin", core, name) == -1
        assert loads_on(core, name) == 0
        assert [status("core_unregister_plugin", core, name) for _ in range(2)] == [0, -1]
        assert loads_on(core, name) == 0
    assert status("core_unregister_plugin", core, "UNKNOWN") == -1
    assert status("core_add_extension", core, "no_such_library.so", "CPU") == -1


@pytest.mark.parametrize("device", ["CPU", pytest.param("HETERO:CPU", marks=tercel_only)])
def test_export_and_import(tmp_path, device):
    model = gains((1, 3, 4, 4), [[[1]], [[2]], [[3]]]).write(tmp_path / "model.xml")
    network = ie.read(model).set(input_layout=ie.NHWC, input_precision=ie.U8)
    assert network.reshape(data=(1, 3, 2, 5)) == 0
    executable = network.load(device)
    network.free()
    for file in list(tmp_path.iterdir()):
        file.unlink()
    export = tmp_path / "model.bin"
    assert status("core_export_network", executable, export) == 0
    assert status("core_export_network", executable, tmp_path / "no/such") == -1

    content = bytearray(export.read_bytes())
    memory = (c.c_char * len(content)).from_buffer(content)
    imported = [
        get(Executable, "core_import_network", Core.create(), export, device, None),
        get(Executable, "core_import_network_from_memory", Core.create(), memory, len(content), device, None),
    ]
    c.memset(memory, 0, len(content))
    x = counting((1, 3, 2, 5), "u1")
    for each in imported:
        request = each.request()
        assert [request["data"].number(what) for what in ("get_layout", "get_precision")] == [ie.NHWC, ie.U8]
        assert np.array_equal(request.run(x), x * np.reshape([1, 2, 3], (3, 1, 1)))


def test_importing_what_is_no_export(tmp_path):
    core, junk = Core.create(), tmp_path / "junk"
    assert code_of(get, Executable, "core_import_network", core, junk, "CPU", None) == -12
    junk.write_bytes(b"junk" * 50)
    assert code_of(get, Executable, "core_import_network", core, junk, "CPU", None) == -1
    assert code_of(get, Executable, "core_import_network_from_memory", core, b"junk" * 50, 200, "CPU", None) == -1


@tercel_only
def test_an_export_keeps_pre_processing_and_notices_damage(tmp_path):
    core, export = Core.create(), tmp_path / "export"
    network = core.read(negate((1, 3, 1, 1))).set(input_resize_algorithm=ie.AREA, color_format=ie.RGB)
    assert status("core_export_network", network.set(output_precision=ie.I8).load(), export) == 0
    result = get(Executable, "core_import_network", core, export, "CPU", None).request()
    result = result.run(ie.Blob.of(np.float32([1, 3, 10, 30, 5, 7]).reshape(1, 3, 1, 2)))
    assert (result.dtype, result.ravel().tolist()) == ("i1", [-6, -20, -2])
    for content in export.read_bytes()[:-1], export.read_bytes().replace(b"Negative", b"Negativf"):
        assert (
            code_of(get, Executable, "core_import_network_from_memory", core, content, len(content), "CPU", None) == -1
        )
    model = negate((2,)).write(tmp_path / "model.xml")
    assert code_of(get, Executable, "core_import_network", core, model, "CPU", None) == -1


@tercel_only
def test_an_export_of_format_1_opens():
    export = DATA / "format1.tercel"
    request = get(Executable, "core_import_network", Core.create(), export, "CPU", None).request()
    x = counting((1, 3, 2, 2), "u1")
    request["image"] = ie.Blob.of(x, ie.NHWC)
    assert np.array_equal(request.run(output="scaled"), x * np.reshape([1, 2, 3], (3, 1, 1)))
