"""Releases, deploys and check-ups, as people read them."""

from collections.abc import Sequence

from edgekit.measure.doctor import Finding
from edgekit.remote.board import Change, Status
from edgekit.report.console import console
from edgekit.report.tables import print_table
from edgekit.report.text import printable

_HERE = "this machine"


def describe_change(host: str | None, change: Change) -> str:
    sent = f"{change.files_sent} files, {change.bytes_sent / 1e6:.1f} MB"
    if change.outcome == "deployed":
        said = f"deployed {change.release}, plan {change.plan} (sent {sent})"
    elif change.outcome == "unchanged":
        said = f"unchanged: {change.release} is already current"
    elif change.outcome == "rolled back":
        said = f"rolled back from {change.previous} to {change.release}"
    elif change.plan:
        said = f"would send {sent}, and make plan {change.plan} current"
    else:
        said = f"would roll back from {change.previous} to {change.release}"
    return printable(f"{host or _HERE}: {said}")


def print_status(host: str | None, status: Status) -> None:
    if not status.releases:
        console().print(printable(f"{host or _HERE}: nothing is deployed"))
        return
    rows = [
        (f"{r.id} ", f"{r.bundle} ", f"{r.plan} ", "current" if r.id == status.current else "")
        for r in reversed(status.releases)
    ]
    notes = []
    if service := status.service:
        notes.append(
            f"The service on port {service.port} {'answers' if service.answers else 'is down'}."
        )
    print_table(host or _HERE, ("Release (UTC)", "Bundle", "Plan", ""), rows, 4, notes)


def print_findings(host: str | None, findings: Sequence[Finding]) -> None:
    rows = [
        (f"{f.topic} ", f"{f.state} ", f"{f.detail}: {f.remedy}" if f.remedy else f.detail)
        for f in findings
    ]
    print_table(host or _HERE, ("Check", "", ""), rows, text_columns=3)
