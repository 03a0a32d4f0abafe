"""xaigate as others install it. The environments borrow this one's dependencies, but not its xaigate."""

import shutil
import subprocess
import sysconfig
import venv
from importlib.metadata import entry_points
from pathlib import Path

from tests.shell import REPOSITORY, users_environment

AUTHOR = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "test"), ("EMAIL", "test@example.invalid"))
}


def run(command, folder, environment):
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def commit_copy(folder):
    """A repository with the working tree's files, committed or not."""
    environment = users_environment() | AUTHOR
    listed = run(["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"], REPOSITORY, environment)
    for name in listed.split("\0"):
        if (REPOSITORY / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(REPOSITORY / name, folder / name)
    run(["sh", "-c", "git init -q && git add --force . && git commit -qm copy"], folder, environment)
    return folder


def install(folder, *pip_words):
    """A new environment with what pip makes of these words, as the variables that activate it."""
    venv.create(folder, symlinks=True)
    python, packages = folder / "bin/python", next(folder.glob("lib/python*/site-packages"))
    # A folder that is named so is searched, but its own .pth files are not, and one of those is the checkout.
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    for tool in ("dvc", "mlflow"):
        (script,) = {found.value for found in entry_points(group="console_scripts", name=tool)}
        module, _, function = script.partition(":")
        (folder / "bin" / tool).write_text(f"#!{python}\nfrom {module} import {function}\nexit({function}())\n")
        (folder / "bin" / tool).chmod(0o755)
    environment = users_environment() | AUTHOR | {"PATH": f"{folder / 'bin'}:/usr/bin:/bin", "BROWSER": "true"}
    environment.pop("PYTHONPATH", None)
    options = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed"]
    run([python, "-m", "pip", "install", *options, *pip_words], folder, environment)
    assert package_of(environment).is_relative_to(folder)
    return environment


def package_of(environment):
    return Path(run(["python", "-c", "import xaigate; print(xaigate.__file__)"], "/", environment).strip()).parent
