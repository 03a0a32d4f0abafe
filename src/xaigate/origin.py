"""Where this copy of xaigate was installed from. It is not on PyPI, so its bare name would fetch a stranger's code."""

import json
import re
import shutil
import subprocess
from importlib.metadata import distribution
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname


def requirement() -> str | None:
    """A line for pip that installs the same code again, or None if the installer kept no record of it.

    A bare URL, because pip before 23.3 cannot read `xaigate @ git+file:///...`.
    """
    record = json.loads(distribution("xaigate").read_text("direct_url.json") or "{}")
    if not record:
        return None
    url, fragments = without_login(record["url"]), []
    if vcs := record.get("vcs_info"):
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    elif record.get("dir_info", {}).get("editable") and (commit := _clean_commit(url)):
        url = f"git+{url}@{commit}"
    elif digest := record.get("archive_info", {}).get("hashes", {}).get("sha256"):
        fragments.append(f"sha256={digest}")
    if "subdirectory" in record:
        fragments.append(f"subdirectory={record['subdirectory']}")
    return f"{url}#{'&'.join(fragments)}" if fragments else url


def without_login(url: str) -> str:
    """An SSH user stays, and so do pip's ${VARIABLES}: neither is a secret."""
    return re.sub(r"(?<=://)(?!(git|\$\{\w+\}(:\$\{\w+\})?)@)[^/]*@", "", url)


def _clean_commit(url: str) -> str | None:
    """The commit that a checkout holds, unless it has been changed since."""
    folder = Path(url2pathname(urlsplit(url).path))
    if not (folder / ".git").exists() or not shutil.which("git"):
        return None
    command = ["git", "--no-optional-locks", "status", "--porcelain=v2", "--branch", "--untracked-files=no"]
    status = subprocess.run(command, cwd=folder, capture_output=True, check=False).stdout
    clean = re.fullmatch(rb"# branch\.oid (\w+)\n(#.*\n)*", status)  # a changed file adds a line without #
    return clean[1].decode() if clean else None
