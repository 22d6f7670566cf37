"""What to measure: a request, and the rows that it comes to on this device."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from edgekit.measure.results import Effort
from edgekit.runtime.bundle import Bundle
from edgekit.runtime.engines import BACKENDS, Backend, backend_of, import_engine, installed_backends
from edgekit.runtime.errors import EdgekitError
from edgekit.runtime.manifest import PRECISIONS, Plan, Precision
from edgekit.runtime.names import unknown


@dataclass(frozen=True)
class Target:
    name: str
    """What the user called it."""
    path: str
    """A bundle or a model file, on the device."""
    images: str | None = None
    """A folder of labelled images for it: see `measure.images`."""

    @property
    def file_backend(self) -> Backend | None:
        return backend_of(Path(self.path))


@dataclass(frozen=True)
class Request:
    targets: tuple[Target, ...]
    plans: tuple[str, ...] = ()
    backend: Backend | None = None
    precision: Precision | None = None
    threads: tuple[int, ...] = ()
    batch: int = 32
    thorough: bool = False
    shape: tuple[int, ...] = ()
    """For a model file that leaves its first input's size open."""
    timeout_s: float = 120
    trials: dict[str, Plan] = field(default_factory=dict)
    """Plans to measure in place of the bundle's own."""
    profile: bool = False


@dataclass(frozen=True)
class Job:
    """One row."""

    name: str
    target: Target
    plan: Plan | None
    """None for a model file."""
    backend: str
    precision: str
    threads: int


@dataclass(frozen=True)
class Order:
    """What one fresh process is told to do."""

    job: Job
    effort: Effort
    batch: int
    shape: tuple[int, ...]
    timeout_s: float
    score: bool
    profile: bool = False


def jobs(request: Request) -> list[Job]:
    found: list[Job] = []
    plans: dict[str, None] = {}
    for target in request.targets:
        if backend := target.file_backend:
            if request.backend in (None, backend):
                name = Path(target.name).name
                found += [Job(name, target, None, backend, "", n) for n in request.threads or (1,)]
        else:
            bundle = Bundle.open(target.path)
            plans |= dict.fromkeys(bundle.manifest.plans)
            found += _bundle_jobs(bundle, target, request)
    for name in (name for name in request.plans if plans and name not in plans):
        raise EdgekitError(unknown("plan", name, plans))
    if not found:
        for backend in [request.backend] if request.backend else installed_backends() or BACKENDS:
            import_engine(backend)
        asked = " ".join(filter(None, (request.backend, request.precision)))
        raise EdgekitError(
            f"there is no {asked} file for that plan: leave out --backend or --precision"
            if asked
            else "no installed engine runs these files: see `edgekit doctor`"
        )
    return found


def effort(request: Request, rows: int) -> Effort:
    """A quick pass shares its time among the rows."""
    if request.thorough:
        return Effort(processes=6, seconds=1.0, kept=3000)
    return Effort(processes=3, seconds=round(min(0.6, max(0.08, 2.5 / rows)), 3), kept=1500)


def kind_of(bundle: Bundle, plan: Plan) -> tuple[str, str]:
    """A resolved plan's backend and precision, each `mixed` if its members differ."""
    variants = [bundle.variant(member) for member in plan.members]
    backends, precisions = {v.backend for v in variants}, {v.precision for v in variants}
    return (
        backends.pop() if len(backends) == 1 else "mixed",
        precisions.pop() if len(precisions) == 1 else "mixed",
    )


def _bundle_jobs(bundle: Bundle, target: Target, request: Request) -> list[Job]:
    found = []
    plans = request.trials or bundle.manifest.plans
    for name in dict.fromkeys(request.plans) or sorted(plans, key=lambda name: name == "default"):
        if name not in plans:
            continue
        every = request.thorough or bool(request.plans or request.trials)
        if not every and name != "default" and plans[name].stages[0].voting != "soft":
            continue  # the same members as the soft vote, and so the same time
        if not every and name == "ensemble-all" and "ensemble-4" in plans:
            continue  # the slowest rows, and not among the paper's
        for plan in _forms(bundle, plans[name], request, only_own=name == "default"):
            for threads in request.threads or (plan.threads,):
                backend, precision = kind_of(bundle, plan)
                own = replace(plan, threads=threads)
                found.append(Job(name, target, own, backend, precision, threads))
    return found


def _forms(bundle: Bundle, plan: Plan, request: Request, only_own: bool) -> list[Plan]:
    """The plan with each kind of file that all its members have, and as it would load."""
    kinds: list[tuple[Backend | None, Precision | None]] = []
    if not only_own and all(member.variant is None for member in plan.members):
        kinds = [(backend, precision) for backend in BACKENDS for precision in PRECISIONS]
    forms: dict[tuple[str, str], Plan] = {}
    for backend, precision in [*kinds, (request.backend, request.precision)]:
        if request.backend in (None, backend) and request.precision in (None, precision):
            try:
                resolved = bundle.resolve(plan, backend, precision)
            except EdgekitError:
                continue
            forms.setdefault(kind_of(bundle, resolved), resolved)
    if not request.thorough and ("tflite", "fp32") in forms:
        forms.pop(("tflite", "fp16"), None)  # its weights are widened on loading: the same time
    return list(forms.values())
