"""The embedded bundle on AHCD's test images, really run, with every kind of file."""

from harness import verdict

from edgekit import Predictor
from edgekit.cli.output import engines_hushed
from edgekit.data.catalog import open_source
from edgekit.report.tables import print_table
from edgekit.select.evaluation import evaluate

KINDS = (("tflite", "fp16"), ("tflite", "int8"), ("onnx", "int8"))
TARGETS = {"plain8": None, "plain16": 98.0, "fine48": 98.0, "ensemble-3": 98.0, "ensemble-4": 98.0}
TARGETS |= dict.fromkeys(("mobilenet", "mnasnet", "shufflenet", "squeezenet"), 97.4)

source = open_source("ahcd")


def score(plan, backend=None, precision=None):
    with engines_hushed():
        predictor = Predictor.load("ahcd", plan, backend=backend, precision=precision)
        return 100 * evaluate(predictor, source, "test").accuracy


scores = {plan: [score(plan, *kind) for kind in KINDS] for plan in TARGETS}
rows = [(plan, *(f"{each:.2f}%" for each in row)) for plan, row in scores.items()]
print_table("AHCD test accuracy", ("Plan", *map(" ".join, KINDS)), rows)
for plan, target in TARGETS.items():
    if target:
        verdict(f"{plan}, its worst file", min(scores[plan]), "%", at_least=target)
verdict("default", score("default"), "%", at_least=98.5)
