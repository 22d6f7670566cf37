"""Read a stream of camera frames, and print each new label once it holds steady.

~/.edgekit/current/bin/python camera.py

Another camera can pipe in raw grey frames:

ffmpeg -i /dev/video0 -s 128x128 -pix_fmt gray -f rawvideo - | .../python camera.py --stdin
"""

import argparse
import contextlib
import sys
from collections.abc import Iterator
from itertools import groupby, islice

import numpy as np

from edgekit import EdgekitError, ImageError, Predictor


def camera_frames(side: int) -> Iterator[np.ndarray]:
    try:
        from picamera2 import Picamera2
    except ImportError:
        sys.exit("picamera2 is missing: run `sudo apt install python3-picamera2`, or use --stdin")

    with Picamera2() as camera:
        camera.configure(
            camera.create_video_configuration({"size": (side, side), "format": "YUV420"})
        )
        camera.start()
        while True:
            yield camera.capture_array()[:side, :side]  # the first plane is the grey picture


def piped_frames(side: int) -> Iterator[np.ndarray]:
    while len(frame := sys.stdin.buffer.read(side * side)) == side * side:
        yield np.frombuffer(frame, np.uint8).reshape(side, side)


def sure_label(predictor: Predictor, frame: np.ndarray) -> str | None:
    try:
        answer = predictor.predict(frame)
    except ImageError:  # a blank page
        return None
    return None if answer.unsure else answer.label


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--stdin", action="store_true", help="read raw grey frames from stdin")
    parser.add_argument("--side", type=int, default=128, help="of a frame, in pixels")
    parser.add_argument("--steady", type=int, default=3, help="frames that must agree")
    parser.add_argument("--bundle", help="by default, the deployed one")
    parser.add_argument("--plan", help="such as ensemble-4; by default, the deployed one")
    options = parser.parse_args()

    predictor = Predictor.load(options.bundle, options.plan)
    frames = (piped_frames if options.stdin else camera_frames)(options.side)
    shown = None
    for label, run in groupby(sure_label(predictor, frame) for frame in frames):
        if len(list(islice(run, options.steady))) == options.steady and label != shown:
            shown = label
            if label:
                print(label, flush=True)


if __name__ == "__main__":
    try:
        with contextlib.suppress(KeyboardInterrupt):
            main()
    except EdgekitError as error:
        sys.exit(str(error))
