"""Classifies a folder with Tercel's Python module, and prints a JSON line a picture, as `tercel classify` does."""

import json
import sys
from pathlib import Path

import tercel

if __name__ == "__main__":
    model, folder, settings = sys.argv[1:]
    paths = sorted(Path(folder).iterdir())
    for path, found in zip(paths, tercel.Classifier(model, **json.loads(settings))(paths), strict=True):
        classes = [{"class": each.class_id, "score": each.score} for each in found]
        print(json.dumps({"source": str(path), "classes": classes}))
