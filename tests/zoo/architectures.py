"""The zoo: the smallest variant of each architecture, on small pictures."""

from dataclasses import replace

from bench.models.recipe import Recipe, Shape


def _picture(height: int, width: int | None = None, batch: int = 1) -> Shape:
    return (batch, 3, height, width or height)


def _timm(architecture: str, size: int, **options: object) -> Recipe:
    return Recipe("timm", architecture, _picture(size), options=options)


def _torchvision(architecture: str, size: int, **options: object) -> Recipe:
    return Recipe("torchvision", architecture, _picture(size), options=options)


def _trained(repository: str, size: int, **options: object) -> Recipe:
    return Recipe("transformers", repository, _picture(size), trained=True, options=options)


def _dynamo(recipe: Recipe) -> Recipe:
    return replace(recipe, exporter="dynamo")


def _any_size(recipe: Recipe) -> Recipe:
    size = recipe.shape[-1]
    return replace(recipe, other_shape=_picture(size + 32, size + 64))


def _any_batch(recipe: Recipe) -> Recipe:
    # PyTorch's dynamo exporter takes an axis of size 1 to be static.
    size = recipe.shape[-1]
    return replace(recipe, shape=_picture(size, batch=2), other_shape=_picture(size, batch=3))


def _segmenter(architecture: str, size: int) -> Recipe:
    return _torchvision(architecture, size, weights_backbone=None)


def _detector(architecture: str, size: int, **options: object) -> Recipe:
    return _torchvision(architecture, size, weights_backbone=None, num_classes=5, **options)


# Detectors keep few boxes: among many, some would tie in score, and their order be arbitrary.
_ONE_STAGE = {"detections_per_img": 10, "topk_candidates": 50}
_TWO_STAGE = {"box_detections_per_img": 5, "rpn_pre_nms_top_n_test": 50, "rpn_post_nms_top_n_test": 10}
_SMALL = {"min_size": 128, "max_size": 192}

_CONVOLUTIONAL = {
    "alexnet": _torchvision("alexnet", 224, num_classes=100),
    "convmixer": _timm("convmixer_1024_20_ks9_p14", 70),
    "convnext_v2": _dynamo(_any_size(_timm("convnextv2_atto", 64))),
    "cspdarknet": _timm("cs3darknet_focus_s", 96),
    "densenet": _any_size(_torchvision("densenet121", 64)),
    "dla": _timm("dla46x_c", 96),
    "dpn": _timm("dpn48b", 96),
    "eca_resnet": _dynamo(_timm("ecaresnet26t", 96)),
    "efficientnet_tf": _any_size(_timm("tf_efficientnet_lite0", 96)),
    "efficientnet_v2": _timm("tf_efficientnetv2_b0", 96),
    "ghostnet_v2": _timm("ghostnetv2_100", 128),
    "hrnet": _timm("hrnet_w18_small", 96),
    "inception_v3": _timm("inception_v3", 107),
    "inception_next": _timm("inception_next_atto", 96),
    "mixnet": _timm("mixnet_s", 96),
    "mobilenet_v3": _dynamo(_any_size(_torchvision("mobilenet_v3_small", 96))),
    "mobilenet_v4": _dynamo(_timm("mobilenetv4_conv_small", 128)),
    "nfnet": _timm("nf_regnet_b0", 96),
    "regnet": _dynamo(_any_batch(_timm("regnety_002", 64))),
    "repvgg": _timm("repvgg_a0", 96),
    "res2net": _timm("res2net50_48w_2s", 64),
    "resnest": _any_batch(_timm("resnest14d", 64)),
    "resnet_blur": _dynamo(_timm("resnetblur18", 96)),
    "resnet_group_norm": _timm("resnet50_gn", 64, layers=(1, 1, 1, 1)),
    "rexnet": _timm("rexnet_100", 96),
    "shufflenet_v2": _any_size(_torchvision("shufflenet_v2_x0_5", 96)),
    "sknet": _timm("skresnet18", 96),
    "xception": _timm("legacy_xception", 99),
}

_TRANSFORMERS_AND_MIXERS = {
    "cait": _timm("cait_xxs24_224", 64, img_size=64, depth=4),
    "coat": _timm("coat_lite_tiny", 64, img_size=64),
    "deit": _dynamo(_any_batch(_timm("deit_tiny_distilled_patch16_224", 64, img_size=64))),
    "edgenext": _timm("edgenext_xx_small", 128),
    "efficientformer_v2": _timm("efficientformerv2_s0", 128, img_size=128),
    "efficientvit": _any_size(_timm("efficientvit_b0", 96)),
    "eva02": _dynamo(_timm("eva02_tiny_patch14_224", 56, img_size=56, depth=4)),
    "fastvit": _timm("fastvit_t8", 96),
    "focalnet": _timm("focalnet_tiny_srf", 64),
    "mlp_mixer": _dynamo(_timm("mixer_s16_224", 64, img_size=64)),
    "levit": _timm("levit_128s", 224),
    "maxvit": _timm("maxvit_rmlp_pico_rw_256", 128, img_size=128),
    "mobilevit_v2": _dynamo(_timm("mobilevitv2_050", 128)),
    "pit": _timm("pit_ti_224", 96, img_size=96),
    "poolformer": _any_size(_timm("poolformer_s12", 64)),
    "pvt_v2": _any_size(_timm("pvt_v2_b0", 64, depths=(1, 1, 1, 1))),
    "swin": _dynamo(_timm("swin_tiny_patch4_window7_224", 112, img_size=112, depths=(2, 2, 2, 2))),
    "swin_v2": _timm("swinv2_tiny_window8_256", 64, img_size=64, depths=(2, 2), num_heads=(3, 6)),
    "xcit": _any_batch(_timm("xcit_nano_12_p16_224", 64)),
}

_SEGMENTATION = {
    "deeplab_v3": _dynamo(_segmenter("deeplabv3_mobilenet_v3_large", 128)),
    "fcn": _segmenter("fcn_resnet50", 64),
    "lraspp": _any_size(_segmenter("lraspp_mobilenet_v3_large", 96)),
    "unet": _dynamo(_any_size(Recipe("local", "UNet", _picture(64)))),
}

_DETECTION = {
    "faster_rcnn": _any_size(_detector("fasterrcnn_mobilenet_v3_large_320_fpn", 128, **_TWO_STAGE, **_SMALL)),
    "fcos": _detector("fcos_resnet50_fpn", 128, score_thresh=0.01, **_ONE_STAGE, **_SMALL),
    "keypoint_rcnn": _detector("keypointrcnn_resnet50_fpn", 128, **_TWO_STAGE, **_SMALL),
    "mask_rcnn": _detector("maskrcnn_resnet50_fpn", 128, **_TWO_STAGE, **_SMALL),
    "retinanet": _detector("retinanet_resnet50_fpn", 128, **_ONE_STAGE, **_SMALL),
    "ssdlite": _detector("ssdlite320_mobilenet_v3_large", 320, **_ONE_STAGE),
    "yolo_nano": _dynamo(Recipe("local", "NanoDetector", _picture(128))),
}

_TRAINED = {
    "detr": _any_size(_trained("facebook/detr-resnet-50", 160)),
    "dinov2": _any_size(_trained("facebook/dinov2-small", 112)),
    "vit": _dynamo(_trained("google/vit-base-patch16-224", 224)),
}

ZOO: dict[str, Recipe] = _CONVOLUTIONAL | _TRANSFORMERS_AND_MIXERS | _SEGMENTATION | _DETECTION | _TRAINED
