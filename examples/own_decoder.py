"""Finds faces with a BlazeFace model whose output no built-in decoder knows. The detector does the rest."""

import argparse
from collections.abc import Iterator

import numpy as np
import tercel
from PIL import Image, ImageOps


def read_faces(seen: tercel.DecoderInput) -> Iterator[tercel.Detection]:
    """A row is y0, x0, y1, x1, six points as x, y, and the score. Coordinates are fractions of the model's image."""
    size = (seen.width, seen.height)
    for row in seen.outputs[0].reshape(-1, 17):
        box = row[[1, 0, 3, 2]] * (*size, *size)
        yield tercel.Detection(box, score=row[16], keypoints=row[4:16].reshape(6, 2) * size)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ["model", "picture", "annotated"]:
        parser.add_argument(name)
    arguments = parser.parse_args()

    detect = tercel.Detector(
        arguments.model,
        decoder=read_faces,
        fit="letterbox",
        resample="linear",
        channel_order="rgb",
        divisor=255,
        labels=["face"],
        inputs={"max_output_boxes": np.int64(10), "iou_threshold": np.float32(0.3), "score_threshold": np.float32(0.5)},
    )
    picture = ImageOps.exif_transpose(Image.open(arguments.picture))
    faces = detect(picture)
    for face in faces:
        (x0, y0, x1, y1), (x, y, _) = face.box, face.keypoints[2]
        print(f"{face.label} {face.score:.2f}: ({x0:.0f}, {y0:.0f})-({x1:.0f}, {y1:.0f}), nose at ({x:.0f}, {y:.0f})")
    tercel.draw(picture, faces).save(arguments.annotated)


if __name__ == "__main__":
    main()
