"""Users' own code, named by import path."""

import pkgutil
import sys
from pathlib import Path
from typing import Any

from xaigate.errors import BadInput


def resolve(path: str, setting: str) -> Any:
    """What `module.name` names, among the installed packages or else in the working folder."""
    # Last, so that a file there cannot shadow a library.
    if (folder := str(Path.cwd())) not in sys.path:
        sys.path.append(folder)
    try:
        return pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError, SyntaxError) as error:
        raise BadInput(f"{setting} names {path}, which cannot be imported: {error}") from error
