"""The command line. Commands import their heavy parts late, so help and refusals come at once."""

import importlib
import os
import pkgutil
import signal
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress

import typer

from xaigate.errors import XaigateError, disk_errors

# Under `mlflow run`, these take the open run for their own.
ENTRY_POINTS = ("run", "prepare", "train", "import", "explain", "evaluate", "compare", "promote")
SECONDS_TO_CLEAN_UP = 20

app = typer.Typer(
    help="Train medical image classifiers and show that they are right for the right reasons.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
# Each module of this package lists its commands in COMMANDS.
for _module in pkgutil.iter_modules(__path__):
    for _command in getattr(importlib.import_module(f"{__name__}.{_module.name}"), "COMMANDS", ()):
        # `mlflow run` passes unlisted parameters as `--key value`.
        app.command(_command.__name__.rstrip("_"), context_settings={"ignore_unknown_options": True})(_command)


def main() -> None:
    try:
        with _stopping_cleanly(), disk_errors(), _opened_run():
            app()
    except XaigateError as error:
        with suppress(OSError):  # the log may be on the disk that is full
            print(f"Error: {error}", file=sys.stderr)
        sys.exit(error.exit_code)


@contextmanager
def _stopping_cleanly() -> Iterator[None]:
    """SIGTERM unwinds as Ctrl-C does, so half-written files are removed and open runs are closed."""

    def stop(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        signal.alarm(SECONDS_TO_CLEAN_UP)  # ends the process even if a library swallows the exit or waits for a thread
        sys.exit(128 + number)

    before = signal.signal(signal.SIGTERM, stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def _opened_run() -> AbstractContextManager[None]:
    run_id = os.environ.get("MLFLOW_RUN_ID")
    if not run_id or not set(sys.argv[1:2]) & set(ENTRY_POINTS):
        return nullcontext()
    from xaigate.tracking.owners import taking_over

    return taking_over(run_id)
