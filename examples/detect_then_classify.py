"""Finds the objects in a video, and has a second model say what each one is. Decoding overlaps with both."""

import argparse

import av
import tercel


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ["detector", "classifier", "video"]:
        parser.add_argument(name)
    parser.add_argument("--preset", help="how the classifier's pixels are scaled, if it does not say")
    arguments = parser.parse_args()

    classify = tercel.Classifier(arguments.classifier, preset=arguments.preset)
    stage = tercel.FanOut(tercel.Detector(arguments.detector), classify)
    with av.open(arguments.video, "r") as video, tercel.Pipeline(stage) as pipeline:
        for output in pipeline.map(video.decode(video=0)):
            for found, classes in output.value:
                x0, y0, x1, y1 = found.box
                print(f"frame {output.index}: ({x0:.0f}, {y0:.0f})-({x1:.0f}, {y1:.0f}) is class {classes[0].class_id}")


if __name__ == "__main__":
    main()
