"""A selection, as a table and as JSON. Test accuracy is read here, once the choice is made."""

from edgekit.report.console import console
from edgekit.report.models import describe_plan
from edgekit.report.results import EMULATED, heading
from edgekit.report.tables import print_table
from edgekit.report.text import figure, percent, printable
from edgekit.runtime.bundle import Bundle
from edgekit.runtime.manifest import Plan
from edgekit.runtime.recorded import Recorded
from edgekit.runtime.records import encode
from edgekit.select.choice import Selection
from edgekit.select.metrics import wilson_interval
from edgekit.select.search import Candidate


def print_selection(bundle: Bundle, selection: Selection) -> None:
    rows = [(describe_plan(each.plan), each) for each in selection.frontier]
    rows += selection.references.items()
    rows.sort(key=lambda row: row[1].estimate)
    print_table(
        f"The frontier on {heading(selection.results.device)}",
        ("", "Plan", "Expected\naccuracy", "Valid-\nation", "Mean\nms", "Worst\nms", "Peak\nMB"),
        (
            (
                "*" if each == selection.chosen else "",
                name + (f" x{each.threads}" if each.threads > 1 else ""),
                percent(1 - each.estimate.error),
                percent(each.estimate.validation),
                figure(each.estimate.mean_ms),
                figure(each.estimate.worst_ms),
                f"{each.estimate.peak_mb:.1f}",
            )
            for name, each in rows
        ),
        text_columns=2,
        notes=["* is the choice. + votes, and > passes on what is unsure. Costs are estimates."],
    )
    plan = selection.plan
    print_table(
        f"Chosen, on {plan.threads} thread{'s' * (plan.threads > 1)}",
        ("Stage ", "Members", "Stops at", "Answers"),
        (
            (
                str(number),
                f" {'+' if stage.voting == 'soft' else f'({stage.voting})'} ".join(
                    f"{member.model} {member.variant}" for member in stage.members
                ),
                f"{stage.exit_at:.3f}" if stage.exit_at else "",
                f"{share:.1%}",
            )
            for number, (stage, share) in enumerate(
                zip(plan.stages, _exit_shares(bundle, plan), strict=True), 1
            )
        ),
        text_columns=2,
    )
    cost = plan.chosen_for
    assert cost
    score, (low, high) = _test_accuracy(bundle, plan)
    out, how = console(), "Measured there" if cost.measured else "Estimated, not measured"
    times = f"mean {figure(cost.mean_ms)} ms, worst {figure(cost.worst_ms)} ms"
    out.print(printable(f"{how}: {times}, peak {cost.peak_mb:.1f} MB."))
    interval = f"95% interval {percent(low)} to {percent(high)}"
    out.print(f"Test accuracy: {percent(score)} ({interval}), which had no part in the choice.")
    if selection.results.device.emulated:
        out.print(EMULATED)


def selection_json(bundle: Bundle, selection: Selection) -> dict[str, object]:
    def entry(each: Candidate) -> dict[str, object]:
        figures = each.estimate._asdict()
        figures["expected_accuracy"] = 1 - figures.pop("error")
        figures["validation_accuracy"] = figures.pop("validation")
        return {"name": describe_plan(each.plan), "threads": each.threads} | figures

    row, (score, interval) = selection.measured, _test_accuracy(bundle, selection.plan)
    return {
        "device": encode(selection.results.device),
        "plan": encode(selection.plan),
        "exit_shares": _exit_shares(bundle, selection.plan),
        "predicted": entry(selection.chosen),
        "measured": row
        and {"mean_ms": row.image_ms.mean, "worst_ms": row.worst_ms, "peak_mb": row.peak_mb},
        "test_accuracy": score,
        "test_interval": interval,
        "frontier": [entry(each) for each in selection.frontier],
        "references": {name: entry(each) for name, each in selection.references.items()},
        "notes": selection.notes,
    }


def _exit_shares(bundle: Bundle, plan: Plan) -> list[float]:
    stages = Recorded(bundle, "validation").run(plan).stages
    return [float((stages == index).mean()) for index in range(len(plan.stages))]


def _test_accuracy(bundle: Bundle, plan: Plan) -> tuple[float, tuple[float, float]]:
    test = Recorded(bundle, "test")
    return (score := test.accuracy(plan)), wilson_interval(score, len(test.targets))
