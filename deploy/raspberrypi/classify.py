"""Classify image files, or every image in folders, with the deployed ensemble.

~/.edgekit/current/bin/python classify.py scans/ one.png
"""

import argparse
import sys
from pathlib import Path

from edgekit import EdgekitError, ImageError, Predictor, image_files


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("paths", nargs="+", type=Path, metavar="IMAGE|DIR")
    parser.add_argument("--bundle", help="by default, the deployed one")
    parser.add_argument("--plan", help="such as ensemble-4; by default, the deployed one")
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()

    predictor = Predictor.load(options.bundle, options.plan, options.threads)
    failed = False
    for path in options.paths:
        for file in image_files(path) if path.is_dir() else [path]:
            try:
                answer = predictor.predict(file)
            except ImageError as error:
                print(f"{file}: {error}", file=sys.stderr)
                failed = True
            else:
                print(f"{file}\t{answer.label}\t{answer.confidence:.1%}")
    return int(failed)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except EdgekitError as error:
        sys.exit(str(error))
