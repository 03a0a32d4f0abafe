"""Which file a table, a list, an annotation or a mask's name refers to."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable

from xaigate.data.layout.names import IMAGE_WORDS, extension, folded, folder_of, without_extension
from xaigate.errors import require


class Lookup:
    """Names may lack their extension or folders, differ in case, or be paths on another computer."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._paths = set(paths)
        self._by_ending: dict[str, list[str]] = defaultdict(list)
        self._folders: set[str] = set()
        for path in sorted(self._paths):
            parts = _parts(path)
            self._folders.update(parts[:-1])
            for start in range(len(parts)):
                self._by_ending["/".join(parts[start:])].append(path)

    def knows(self, name: str) -> bool:
        return _parts(name)[-1] in self._by_ending

    def find(self, name: str, written_in: str = "") -> str | None:
        """The file that `name` means in the file `written_in`; BadInput if it could mean several."""
        name = name.replace("\\", "/")
        beside = posixpath.normpath(posixpath.join(folder_of(written_in), name))
        if exact := next((path for path in (beside, name) if path in self._paths), None):
            return exact
        found = self._candidates(name)
        if len(found) > 1:
            found = self._candidates(beside) or found
        if len(found) > 1:
            found = [path for path in found if extension(path) == extension(name)] or found
        require(
            len(found) <= 1,
            f"{written_in} refers to {name!r}, which could be {' or '.join(found[:3])}. "
            "Give the folder with the name, or leave the other files out with data.exclude.",
        )
        return found[0] if found else None

    def _candidates(self, name: str) -> list[str]:
        *folders, stem = _parts(name)
        # A folder that no image lies in says nothing; one that some do lie in rules out the others.
        known = [folder for folder in folders if folder in self._folders]
        for start in range(len(known) + 1):
            ending = [*known[start:], stem]
            if found := self._by_ending.get("/".join(ending)):
                return [path for path in found if _parts(path) == ending or set(known) <= set(_parts(path))]
        return []


def _parts(path: str) -> list[str]:
    *folders, stem = without_extension(folded(path).replace("\\", "/")).split("/")
    return [*(folder for folder in folders if folder not in IMAGE_WORDS), stem.strip()]
