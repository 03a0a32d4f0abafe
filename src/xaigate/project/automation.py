"""What runs a new project elsewhere: its environment, and this repository's own MLproject and workflow, adapted."""

import platform
import sys
from importlib.metadata import distributions

import yaml

from xaigate.config.files import PROJECT_DATA, SHIPPED, read_mapping

WORKFLOW = ".github/workflows/gate.yml"
OWN_SOURCE = "PYTHONPATH=src "  # the repository's entry points run its own source; a project runs the pinned package


def automation(name: str, requirement: str) -> dict[str, str]:
    environment = {
        "python": platform.python_version(),
        "build_dependencies": ["pip"],
        "dependencies": ["-r requirements.txt"],
    }
    return {
        "MLproject": _entry_points(name),
        WORKFLOW: _workflow(name),
        "python_env.yaml": yaml.safe_dump(environment, sort_keys=False),
        "requirements.txt": f"# xaigate is not on PyPI: keep this a URL.\n-c constraints.txt\n{requirement}\n",
        "constraints.txt": _installed_versions(),
    }


def _entry_points(name: str) -> str:
    project = read_mapping(SHIPPED / "MLproject")
    project["name"] = name
    for entry in project["entry_points"].values():
        entry["command"] = entry["command"].removeprefix(OWN_SOURCE)
        for parameter, default in (("study", name), ("data", PROJECT_DATA)):
            if parameter in entry["parameters"]:
                entry["parameters"][parameter]["default"] = default
    heading = '# "default" leaves a setting as it is. Any other setting passes by its name, as -P train.batch=48.\n'
    return heading + yaml.safe_dump(project, sort_keys=False, default_flow_style=None, allow_unicode=True, width=200)


def _workflow(name: str) -> str:
    """By replacing text, which keeps the comments."""
    text = (SHIPPED / WORKFLOW).read_text(encoding="utf-8")
    for ours, theirs in {
        " See docs/deployment.md.": "",
        'python-version: "3.11"': f'python-version: "{sys.version_info.major}.{sys.version_info.minor}"',
        "make install": "python -m venv .venv\n          .venv/bin/python -m pip install -r requirements.txt",
        "XAIGATE_MODEL || 'quickstart'": f"XAIGATE_MODEL || '{name}'",
    }.items():
        assert text.count(ours) == 1, ours
        text = text.replace(ours, theirs)
    return text


def _installed_versions() -> str:
    """Fingerprints hold library versions, so CI reuses finished work only if it has the same ones."""
    versions = {
        found.name: found.version.partition("+")[0]
        for found in reversed(list(distributions()))  # the first on the path is the one in use
        if found.name not in (None, "xaigate", "pip")
    }
    pins = sorted((f"{name}=={version}\n" for name, version in versions.items()), key=str.lower)
    return "# The versions that were installed when the project was made.\n" + "".join(pins)
