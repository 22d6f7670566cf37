"""An evaluation as terminal tables."""

from edgekit.report.console import console
from edgekit.report.tables import print_table
from edgekit.report.text import label, percent, printable
from edgekit.select.evaluation import Evaluation
from edgekit.select.scorecard import Scorecard


def print_evaluation(scored: Evaluation, plan: str, classes: bool) -> None:
    low, high = map(percent, scored.interval)
    split = "" if scored.split == "all" else f" {scored.split}"
    out = console()
    headline = f"{plan} on {scored.images:,}{split} images of {scored.data}"
    out.print(printable(f"{headline}: {percent(scored.accuracy)} right"), style="bold")
    out.print(f"95% interval: {low} to {high}. Marked unsure: {percent(scored.unsure)}.")
    precision, recall, f1 = map(percent, (scored.precision, scored.recall, scored.f1))
    out.print(f"Mean over classes: precision {precision}, recall {recall}, F1 {f1}.")
    out.print(
        f"Mean entropy: {scored.entropy:.3f} nats. Calibration error (ECE): {scored.ece:.4f}."
    )
    for each in scored.sensitivity:
        changed = f"{each.changed:.1%} of answers change"
        out.print(f"With noise of {each.noise}: variance {each.variance:.1e}, and {changed}.")
    out.print()
    print_confusions("Commonest mistakes", scored)
    if classes:
        print_table(
            "Each class",
            ("Label ", "Most mistaken for", "Images", "Precision", "Recall", "F1"),
            (
                (
                    *(f"{label(each.label)} ", label(each.mistaken_for or ""), f"{each.images:,}"),
                    *map(percent, (each.precision, each.recall, each.f1)),
                )
                for each in scored.classes
                if each.images
            ),
            text_columns=2,
        )


def print_confusions(title: str, scored: Scorecard) -> None:
    if rows := [(f"{label(c.label)} ", label(c.answer), str(c.count)) for c in scored.confusions]:
        print_table(title, ("Label", "Answer", "Images"), rows, text_columns=2)
