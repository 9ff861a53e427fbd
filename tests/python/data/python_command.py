"""`tercel classify` and `tercel detect` with `--json` as a loop in Python, so that one test serves both."""

import argparse
import json
import logging
import sys
import threading
import time

import tercel

parser = argparse.ArgumentParser()
parser.add_argument("task")
parser.add_argument("model")
parser.add_argument("sources", nargs="+")
for name in "--fps", "--timeout", "--status":
    parser.add_argument(name, type=float)
parser.add_argument("--retries", type=int)
parser.add_argument("--source-option", action="append", default=[])
for name in "--keyframes", "--track", "--json":
    parser.add_argument(name, action="store_true")
given = parser.parse_args()

logging.basicConfig(format="tercel: %(message)s")
task = (tercel.Detector if given.task == "detect" else tercel.Classifier)(given.model)
reading = {name: getattr(given, name) for name in ("fps", "keyframes", "track", "timeout", "retries")}
try:
    video = task.video(given.sources, **reading, options=dict(text.split("=", 1) for text in given.source_option))
except tercel.Error as error:
    sys.exit(f"tercel: {error}")


def write_status():
    sys.stderr.write(
        "".join(json.dumps(each._asdict() | {"stream": n}) + "\n" for n, each in enumerate(video.status()))
    )


def keep_writing_status():
    while True:
        time.sleep(given.status)
        write_status()


def described(found):
    fields = {"class": found.class_id, "label": found.label, "score": found.score}
    return fields | {"box": found.box, "id": found.id} if given.task == "detect" else fields


if given.status:
    threading.Thread(target=keep_writing_status, daemon=True).start()
try:
    for result in video:
        line = {name: getattr(result, name) for name in ("source", "index", "stream", "generation", "received")}
        line |= {"timestamp": result.time} | ({"damaged": True} if result.damaged else {})
        line["detections" if given.task == "detect" else "classes"] = list(map(described, result.value))
        print(json.dumps(line), flush=True)
except tercel.Error as error:
    sys.exit(f"tercel: {error}")
if given.status:
    write_status()
