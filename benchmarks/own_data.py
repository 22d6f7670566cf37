"""`edgekit run` with no option, on data that edgekit was not built around.

Give it `sign-digits.zip`, and a folder of class folders with 4,000 handwritten digits.
"""

import sys
import tempfile

from harness import announce, edgekit, verdict

announce()
for data, target in zip(sys.argv[1:], (95, 98), strict=False):
    with tempfile.TemporaryDirectory() as folder:
        chosen, seconds = edgekit("run", data, "--out", folder)
    verdict(f"`edgekit run {data}`", seconds, " s", at_most=600)
    verdict(
        f"its choice, {chosen['predicted']['name']}", 100 * chosen["test_accuracy"], "%", target
    )
