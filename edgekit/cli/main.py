"""The `edgekit` command: find the subcommand, run it, and turn an error into one line."""

import atexit
import errno
import gc
import importlib
import io
import os
import signal
import sys

import click

from edgekit import __version__
from edgekit.cli.output import fail
from edgekit.report.text import SPELT_OUT
from edgekit.runtime.errors import EdgekitError
from edgekit.runtime.extras import remedy_for
from edgekit.runtime.names import unknown

COMMANDS = (
    *("bench", "predict", "read", "eval", "data", "train", "export", "bundle", "select", "run"),
    *("tune", "study", "report", "compare", "serve", "deploy", "status", "rollback", "doctor"),
    "completion",
)
"""Each is the function `command` in the module of that name."""

_REMEDIES: dict[int | None, str] = {
    errno.ENOSPC: "make room on the disk",
    errno.EDQUOT: "make room on the disk",
    errno.EACCES: "check its permissions, or choose another path",
    errno.EROFS: "choose a path that you can write to",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in COMMANDS:
            command: click.Command = importlib.import_module(f"edgekit.cli.{cmd_name}").command
            return command
        if ctx.resilient_parsing:  # a shell is completing the line
            return None
        if cmd_name == "help":
            raise EdgekitError("for help, run `edgekit --help`, or `edgekit COMMAND --help`")
        raise EdgekitError(unknown("command", cmd_name, COMMANDS))


@click.group(
    cls=_Commands,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="`edgekit COMMAND --help` has a command's options, with examples.",
)
@click.version_option(__version__, message="edgekit %(version)s", help="Show the version.")
@click.pass_context
def app(context: click.Context) -> None:
    """Benchmark small image classifiers on edge devices, choose an ensemble, and deploy it.

    \b
      edgekit bench
      edgekit predict letter.png
      edgekit run my-images/ --max-latency 2ms --host pi@board.local --out mine
    """
    if not context.invoked_subcommand:
        click.echo(context.get_help())


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors=SPELT_OUT)
    # As Ctrl-C does, so that drafts and child processes are cleared away.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    atexit.register(gc.freeze)  # or Python spends seconds taking PyTorch apart, object by object
    try:
        try:
            app(prog_name="edgekit", standalone_mode=False)
        finally:
            sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except (KeyboardInterrupt, click.Abort):
        sys.exit(130)
    except Exception as error:
        if os.environ.get("EDGEKIT_DEBUG"):
            raise
        fail(_explain(error))
        sys.exit(getattr(error, "exit_code", 1))


def _explain(error: Exception) -> str:
    if isinstance(error, EdgekitError):
        return str(error)
    if isinstance(error, click.UsageError):
        command = error.ctx.command_path if error.ctx else "edgekit"
        return f"{error.format_message().rstrip('.')}: see `{command} --help`"
    if isinstance(error, ModuleNotFoundError) and (remedy := remedy_for(error.name)):
        return remedy
    if isinstance(error, OSError) and error.strerror:
        where = f"{error.filename}: " if error.filename else ""
        remedy = _REMEDIES.get(error.errno, "check the path")
        return f"{where}{error.strerror.lower()}: {remedy}"
    if isinstance(error, UnicodeEncodeError) and error.encoding != "utf-8":
        return f"the locale's {error.encoding} can't spell {error.object!a}: set PYTHONUTF8=1"
    if isinstance(error, MemoryError):
        return "out of memory: use fewer or smaller images, or a smaller batch"
    return f"unexpected {type(error).__name__}: {error} (EDGEKIT_DEBUG=1 shows where)"
