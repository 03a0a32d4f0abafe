"""The command line. Commands import their heavy parts late, so help and refusals come at once."""

import importlib
import pkgutil
import sys

import typer

from xaigate.errors import XaigateError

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
        app()
    except XaigateError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(error.exit_code)
