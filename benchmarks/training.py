"""How long training takes on AHCD, and what it reaches. About ten minutes."""

import tempfile

from harness import announce, edgekit, verdict

announce()
with tempfile.TemporaryDirectory() as folder:
    trained, seconds = edgekit("train", "ahcd", "--threads", 1, "--out", f"{folder}/smallest")
    verdict("the smallest net, on one core", seconds, " s", at_most=120)
    verdict("its test accuracy", 100 * trained["models"][0]["accuracy"], "%", at_least=98)
    chosen, seconds = edgekit("run", "ahcd", "--out", f"{folder}/all")
    verdict("`edgekit run ahcd`", seconds, " s", at_most=600)
    verdict(f"its choice, {chosen['predicted']['name']}", 100 * chosen["test_accuracy"], "%", 98.3)
