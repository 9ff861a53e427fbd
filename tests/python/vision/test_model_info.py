"""What an OpenVINO model says of itself: its model_info, and the metadata.yaml that Ultralytics puts beside it."""

import re
from pathlib import Path

import numpy as np
import pytest
import tercel
from numpy.testing import assert_allclose

from support.ir_text import Ir
from support.text_models import flatten

pytestmark = pytest.mark.usefixtures("folder")

ORANGE = np.full((2, 4, 3), (200, 100, 0), "u1")


def write(ir, info):
    entries = "".join(f'<{key} value="{value}"/>' for key, value in info.items())
    ir.extra = f"<rt_info><model_info>{entries}</model_info></rt_info>"
    return ir.write(Path("m.xml"))


def classifier(shape=(1, 3, 4, 4), **info):
    ir = Ir()
    mean = ir.layer("ReduceMean", "y", ir.parameter("x", shape), ir.constant([2, 3], "i8"), keep_dims="false")
    return write(ir.results(mean), {"model_type": "Classification"} | info)


def detector(channels=6, **info):
    """It finds class 1 with a score of 0.9, in the middle of 64x64."""
    rows = np.zeros((1, channels, 84))
    rows[0, :6, 0] = 32, 32, 20, 20, 0, 0.9
    ir = Ir()
    mean = ir.layer(
        "ReduceMean", "mean", ir.parameter("x", (1, 3, 64, 64)), ir.constant(range(4), "i8"), keep_dims="false"
    )
    return write(
        ir.results(ir.layer("Add", "y", ir.layer("Multiply", "zero", mean, ir.constant(0)), ir.constant(rows))), info
    )


def values(task, names):
    return [task.recipe.settings.get(name, [None])[0] for name in names.split()]


def test_a_detector_gets_its_labels_and_the_defaults_of_its_type():
    detect = tercel.Detector(detector(model_type="YOLOv8", labels="person car", iou_threshold=0.6))
    (found,) = detect(np.zeros((64, 128, 3), "u1"))
    assert (found.label, found.score, tuple(found.box)) == ("car", pytest.approx(0.9), (44, 12, 84, 52))
    assert values(detect, "channel-order divisor fill iou decoder") == ["rgb", "255", "114", "0.6", "yolov8"]


@pytest.mark.parametrize(
    ("info", "top_row", "bottom_row"),
    [
        ({}, (0, 100, 200), (0, 100, 200)),
        ({"reverse_input_channels": "YES", "scale_values": "100"}, (2, 1, 0), (2, 1, 0)),
        ({"reverse_input_channels": "True", "mean_values": "1 2 4", "scale_values": "1 2 4"}, *[(199, 49, -1)] * 2),
        ({"intensity_mode": "scale_to_unit", "intensity_max_value": "100", "mean_values": "1"}, *[(-1, 0, 1)] * 2),
        ({"resize_type": "fit_to_window", "pad_value": "7"}, (0, 100, 200), (7, 7, 7)),
        ({"resize_type": "fit_to_window_letterbox", "mean_values": "None"}, (0, 0, 0), (0, 0, 0)),
    ],
)
def test_the_tensor(info, top_row, bottom_row):
    tensor = tercel.Classifier(classifier(**info)).recipe.preprocess(ORANGE)
    assert_allclose(tensor[0, :, ::3, 0].T, [top_row, bottom_row], atol=1e-5)


def test_embedded_processing_is_not_done_twice():
    info = {"orig_width": 8, "orig_height": 6, "reverse_input_channels": "YES", "scale_values": "255"}
    prepare = tercel.Classifier(classifier((1, 3, -1, -1), embedded_processing="YES", **info)).recipe.preprocess
    assert_allclose(prepare(ORANGE)[0].transpose(1, 2, 0), np.full((6, 8, 3), (0, 100, 200)))


def test_a_classifiers_results():
    classify = tercel.Classifier(classifier(labels="b g r", multilabel="True", topk=2, scale_values="100"))
    assert [(each.label, round(each.score, 3)) for each in classify(ORANGE)] == [("r", 0.881), ("g", 0.731)]


def test_labels_alone_say_nothing_of_the_scaling():
    onnx = flatten([1, 3, 1, 1], metadata={"model_info labels": "a b c", "tercel.mean": "1"})
    recipe = tercel.Classifier(onnx).recipe
    assert [name for name, (_, source) in recipe.settings.items() if "model_info" in source] == ["labels"]


@pytest.mark.parametrize(
    ("info", "what", "remedy"),
    [
        ({"model_type": "YOLOX"}, "the model_type 'YOLOX'", {"divisor": 1}),
        ({"intensity_mode": "percentile"}, "the intensity_mode 'percentile'", {"divisor": 1}),
        ({"input_dtype": "u16"}, "the input_dtype 'u16'", {"divisor": 1}),
        ({"resize_type": "crop"}, "the resize_type 'crop'", {"fit": "crop"}),
        ({"interpolation_mode": "NEAREST"}, "the interpolation_mode 'NEAREST'", {"resample": "nearest"}),
        ({"embedded_processing": "YES"}, "embedded_processing without", {"size": 4}),
        ({"hierarchical": "True"}, "hierarchical classes", {"activation": "none"}),
        ({"path_to_labels": "names.txt"}, "path_to_labels", {"labels": ["b", "g", "r"]}),
        ({"otx_version": "2.4.0"}, "order of the channels, which is rgb if", {"channel-order": "rgb"}),
    ],
)
def test_what_is_not_implemented_is_refused_with_advice_that_works(info, what, remedy):
    with pytest.raises(tercel.Error, match=f"^m.xml: metadata model_info .*{what}.* set .*{next(iter(remedy))}"):
        tercel.Classifier(classifier(**info))
    assert len(tercel.Classifier("m.xml", **remedy)(ORANGE)) == 3


@pytest.mark.parametrize(
    "info", [{"reverse_input_channels": "true"}, {"mean_values": "1 2"}, {"topk": "many"}], ids=str
)
def test_a_wrong_value_is_an_error(info):
    with pytest.raises(tercel.Error, match=r"^m.xml: metadata model_info: \w+: expected"):
        tercel.Classifier(classifier(**info))


YAML = """description: Ultralytics model trained on
  coco.yaml
stride: 32
task: {task}
head: {head}
imgsz:
- 64
- 64
names:
  0: traffic light
  1: 'it''s: "\u043a"'
args: {{batch: 1, nms: {nms}}}
end2end: false
kpt_shape: &shape [1, 3]
other: *shape
"""


def export(task="detect", head="Detect", nms="false", channels=6):
    Path("metadata.yaml").write_text(YAML.format(task=task, head=head, nms=nms), encoding="utf-8")
    return detector(channels, model_type="YOLO", labels="traffic_light x", resize_type="fit_to_window_letterbox")


def test_ultralytics_file_outranks_model_info():
    export()
    detect = tercel.Detector(".")
    assert detect.recipe.labels == ["traffic light", 'it\'s: "\u043a"']
    assert [found.class_id for found in detect(ORANGE)] == [1]
    assert detect.recipe.settings["divisor"] == ("255", "metadata.yaml")
    assert values(tercel.Detector(export("pose", channels=9)), "decoder keypoints") == ["yolov8-pose", "1x3"]


@pytest.mark.parametrize(
    ("options", "setting"),
    [
        ({"head": "RTDETRDecoder"}, "fit +stretch"),
        ({"nms": "true"}, "decoder +end-to-end"),
        ({"task": "depth"}, "'depth'"),
    ],
)
def test_ultralytics_file_says_what_kind_of_model_it_is(cli, options, setting):
    finished = cli("inspect", export(**options))
    assert re.search(setting, finished.stdout)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("names: [a\nstride: 32", "line 2"),
        ("- names: a\n- stride: 32", "expected a YAML mapping"),
        ("stride: 32\nnames: " + "[" * 100_000, "nested"),
        ("stride: 32\nnames: a", "names: expected a list"),
        ("stride: 32\nnames: [a, b]\ntask: [1]", "string"),
    ],
    ids=range(5),
)
def test_a_bad_file_is_named(text, message):
    Path("metadata.yaml").write_text(text)
    with pytest.raises(tercel.Error, match=f"^metadata.yaml: .*{message}"):
        tercel.Detector(detector())


def test_another_programs_file_is_left_alone():
    Path("metadata.yaml").write_text("name: {chart")
    assert tercel.Classifier(classifier(labels="b g r")).recipe.labels == ["b", "g", "r"]
