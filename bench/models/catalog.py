"""The models that are measured, and the sets that they form."""

from dataclasses import dataclass

from bench.models.recipe import Recipe, Shape


@dataclass(frozen=True)
class SharedModel:
    """A trained model in the shared folder, which is given a photograph from there."""

    shape: Shape
    #: What the model expects black and white to be.
    value_range: tuple[float, float] = (0, 1)
    channels_last: bool = False
    #: It must give every output something to find: one that is near zero is mostly rounding error.
    picture: str = "astronaut.png"


@dataclass(frozen=True)
class SharedFile:
    """A file in the shared folder, which is run as one that the user names would be."""

    path: str
    #: Of its first input, if the file leaves that open.
    shape: Shape | None = None


Source = Recipe | SharedModel | SharedFile

SUITE: dict[str, Source] = {
    "resnet18": Recipe("timm", "resnet18.a1_in1k", trained=True),
    "resnet50": Recipe("timm", "resnet50.a1_in1k", trained=True),
    "mobilenet_v2": Recipe("torchvision", "mobilenet_v2", trained=True, timm_twin="mobilenetv2_100.ra_in1k"),
    "mobilenet_v3_small": Recipe(
        "torchvision", "mobilenet_v3_small", trained=True, timm_twin="mobilenetv3_small_100.lamb_in1k"
    ),
    "efficientnet_b0": Recipe("torchvision", "efficientnet_b0", trained=True, timm_twin="efficientnet_b0.ra_in1k"),
    "convnext_tiny": Recipe("timm", "convnext_tiny.fb_in1k", trained=True),
    "vit_small": Recipe("timm", "deit_small_patch16_224.fb_in1k", trained=True),  # DeiT is a ViT.
    "yolo_nano": Recipe("local", "NanoDetector", (1, 3, 640, 640)),
    "espcn_x3": SharedModel((1, 1, 224, 224)),
    "yunet_n_dynamic": SharedModel((1, 3, 480, 640), (0, 255)),
    "ppocr_v3_det_en": SharedModel((1, 3, 480, 640), (-2, 2.4), picture="plate.png"),
    "fastestdet": SharedModel((1, 3, 352, 352)),
    "ultraface_rfb_320": SharedModel((1, 3, 240, 320), (-1, 1)),
    "selfie_segmentation_landscape": SharedModel((1, 144, 256, 3), channels_last=True),
}

# These show whether gains are general, which they can do only while nothing is tuned on them. Once their profiles have
# guided a change, they move to the next set, and others take their place.
HELD_OUT: dict[str, Source] = {
    "cspdarknet53": Recipe("timm", "cspdarknet53", (1, 3, 256, 256)),
    "densenet121": Recipe("timm", "densenet121.ra_in1k", trained=True),
    "efficientnetv2_b0": Recipe("timm", "tf_efficientnetv2_b0"),
    "hrnet_w18_small": Recipe("timm", "hrnet_w18_small_v2"),
    "inception_v3": Recipe("timm", "inception_v3.tv_in1k", (1, 3, 299, 299), trained=True),
    "lcnet_100": Recipe("timm", "lcnet_100"),
    "poolformer_s12": Recipe("timm", "poolformer_s12"),
    "pvt_v2_b0": Recipe("timm", "pvt_v2_b0"),
    "rexnet_100": Recipe("timm", "rexnet_100"),
    "squeezenet1_1": Recipe("torchvision", "squeezenet1_1"),
}

MORE: dict[str, Source] = {
    "dla34": Recipe("timm", "dla34"),
    "googlenet": Recipe("torchvision", "googlenet", options={"aux_logits": False, "init_weights": True}),
    "regnet_y_400mf": Recipe("torchvision", "regnet_y_400mf"),
    "resnext50_32x4d": Recipe("torchvision", "resnext50_32x4d"),
    "mnasnet1_0": Recipe("torchvision", "mnasnet1_0"),
    "ghostnet_100": Recipe("timm", "ghostnet_100"),
    "mobilevit_xs": Recipe("timm", "mobilevit_xs", (1, 3, 256, 256)),
    "swin_tiny": Recipe("timm", "swin_tiny_patch4_window7_224"),
    "lraspp_mobilenet": Recipe(
        "torchvision",
        "lraspp_mobilenet_v3_large",
        (1, 3, 320, 320),
        options={"weights_backbone": None},
    ),
    "unet": Recipe("local", "UNet", (1, 3, 256, 256)),
}

# Other kinds of work than classifying or detecting in one picture.
VARIED: dict[str, Source] = {
    "style_transfer": Recipe("varied", "StyleTransfer"),
    "optical_flow": Recipe("varied", "OpticalFlow", (1, 3, 192, 256)),
    "warp": Recipe("varied", "Warp", (1, 3, 480, 640)),
    "depth": Recipe("varied", "Depth", (1, 3, 256, 256)),
    "segment_classes": Recipe("varied", "SegmentClasses", (1, 3, 512, 512)),
    "deeplab_v3": SharedFile("field/models/deeplab_v3.onnx"),
    "video_3d": Recipe("varied", "Video", (1, 3, 8 * 80, 80), options={"name": "r3d_18"}),
    "video_2plus1d": Recipe("varied", "Video", (1, 3, 8 * 80, 80), options={"name": "r2plus1d_18"}),
    "long_attention": Recipe("timm", "vit_tiny_patch16_224", (1, 3, 768, 768), options={"img_size": 768, "depth": 3}),
    "lstm": Recipe("varied", "Recurrent", (1, 3, 100, 128), options={"cell": "LSTM"}),
    "gru_batch": Recipe("varied", "Recurrent", (8, 3, 50, 128), options={"cell": "GRU"}),
    "text_lines": SharedFile("models/ppocr_v2_rec_en.onnx", (8, 3, 32, 320)),
    "edges": Recipe("varied", "Edges", (1, 1, 720, 1280), mean=(0.5,), std=(0.25,)),
    "latent_decoder": Recipe("varied", "LatentDecoder", (1, 3, 48, 48)),
    "siamese_tracker": Recipe("varied", "SiameseTracker", (1, 3, 256, 256)),
    "vittrack": SharedFile("models/vittrack.onnx"),
    "region_head": Recipe("varied", "RegionHead", (1, 3, 512, 512)),
    "crops_resnet18": Recipe("timm", "resnet18.a1_in1k", (32, 3, 64, 64), trained=True),
    "crops_mobilenet": Recipe("timm", "mobilenetv3_small_100.lamb_in1k", (32, 3, 64, 64), trained=True),
    "shufflenet": Recipe("torchvision", "shufflenet_v2_x1_0"),
    "mnist": SharedFile("models/mnist.onnx"),
    "line_direction": SharedFile("models/ppocr_v2_cls.onnx", (1, 3, 48, 192)),
    "faces_ir": SharedFile("models/face-detection-retail-0004.xml"),
    "upscale_ir": SharedFile("models/single-image-super-resolution-1032.xml"),
    "upscale_text_ir": SharedFile("models/text-image-super-resolution-0001.xml"),
}

# The worst case for skipping zeros: no ReLU gives any.
DENSE: dict[str, Source] = {f"{name}_dense": Recipe("timm", name, bias=4) for name in ("resnet18", "resnet50")}

MODELS: dict[str, Source] = {
    **SUITE,
    **HELD_OUT,
    **MORE,
    **VARIED,
    **DENSE,
    "espcn_1080p": Recipe("local", "Espcn", (1, 1, 1080, 1920), mean=(0.5,), std=(0.25,)),
}

SETS: dict[str, list[str]] = {
    "core": ["resnet18", "resnet50", "mobilenet_v2", "espcn_x3"],
    "suite": list(SUITE),
    "held-out": list(HELD_OUT),
    "more": list(MORE),
    "varied": list(VARIED),
    "dense": list(DENSE),
}
