"""The command that starts a project."""

import re
import shlex
from pathlib import Path
from typing import Annotated

import typer

from xaigate.cli.arguments import Json, Words
from xaigate.cli.output import show
from xaigate.errors import BadInput, require

Source = Annotated[
    str | None,
    typer.Option("--from", metavar="URL", help="Where the project installs xaigate from.  [default: as this copy was]"),
]


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The project's folder; it may exist.")],
    words: Words = None,
    source: Source = None,
    json: Json = False,
) -> None:
    """Make a project for your own images (data.root=DIR): a study, MLproject, dvc.yaml and the CI gate."""
    from xaigate.config.overrides import parse_overrides
    from xaigate.origin import requirement, without_login

    require(not re.match(r"[\w.]+=", str(folder)), f"Name the folder first: xaigate init DIR {folder}")
    overrides = parse_overrides(words or [])
    pin = source or requirement()
    if pin is None:
        raise BadInput("The installer kept no record of where xaigate came from. Give --from URL, of a wheel or git.")
    require(
        re.fullmatch(r"[a-z+]+://\S+", pin) and pin == without_login(pin),
        "--from takes a URL without a password, such as git+https://HOST/xaigate.git@COMMIT. xaigate is not on PyPI.",
    )
    from xaigate.project.creating import create_project

    project = create_project(folder, overrides, pin)
    local = "Only this machine can reach that. For CI elsewhere, put a URL in requirements.txt."
    show(
        {"folder": project.folder, "study": project.study, "written": project.written, "requirement": pin},
        json,
        f"{'Made' if project.written else 'Nothing to add to'} the project {project.folder}",
        *(f"  {path}" for path in project.written),
        f"It installs xaigate from {pin}",
        *([local] if re.match(r"(git\+)?file:", pin) else []),
        "",
        f"Next: cd {shlex.quote(str(folder))} && xaigate run {project.study}",
    )


COMMANDS = (init,)
