"""Detects objects in live streams with OpenCV and ONNX Runtime, and prints JSON lines, as `tercel detect` does.

It is written as an expert would: a thread for each stream takes every frame from the decoder, but converts only those
that are wanted. A pool shares the model, and a stream that has two frames in it skips the next.
"""

import json
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import cv2

from bench.media.video_peer import Array, job_parser, load_detector


def main() -> None:
    parser = job_parser(__doc__)
    parser.add_argument("--every", type=int, required=True)
    arguments = parser.parse_args()
    detect, pool = load_detector(arguments), ThreadPoolExecutor(arguments.workers)
    os.environ["OPENCV_FFMPEG_CAPTURE_OPTIONS"] = "rtsp_transport;tcp|fpsprobesize;0"

    def answer(stream: int, index: int, frame: Array, room: threading.Semaphore) -> None:
        line = json.dumps({"stream": stream, "index": index, "detections": detect(frame)})
        sys.stdout.write(line + "\n")
        sys.stdout.flush()
        room.release()

    def watch(stream: int, url: str) -> None:
        video, room = cv2.VideoCapture(url, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1]), threading.Semaphore(2)
        for index in count():
            if not video.grab():
                return
            if index % arguments.every == 0 and room.acquire(blocking=False):
                pool.submit(answer, stream, index, video.retrieve()[1], room)

    threads = [threading.Thread(target=watch, args=each) for each in enumerate(arguments.videos)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


if __name__ == "__main__":
    main()
