"""What a layout finds, and what is said about it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from xaigate.errors import BadInput
from xaigate.progress import say


@dataclass(slots=True)
class Case:
    """An image file with all that is known about it. Paths are relative to the root."""

    path: str
    label: str = ""
    split: str | None = None
    patient: str | None = None
    lesion: tuple[str, ...] = ()
    organ: tuple[str, ...] = ()
    drawings: tuple[Any, ...] = ()
    subgroups: tuple[str, ...] = ()


@dataclass
class Notes:
    """Remarks go into the report, which is shared, so file names are only ever said on the terminal."""

    remarks: list[str] = field(default_factory=list)

    def add(self, remark: str, private: str = "") -> None:
        self.remarks.append(remark)
        say(f"{remark} {private}".rstrip())

    def stop_or_skip(self, items: Sequence[str], what: str, setting: str, value: str, most: int = 10) -> None:
        """Deal with the `items` that `what` describes, as the setting (stop, or else leave out) says."""
        if not items:
            return
        listed = "".join(f"\n  {item}" for item in items[:most])
        listed += f"\n  and {len(items) - most} more" if len(items) > most else ""
        if value == "stop":
            remedy = "drop" if setting == "conflicts" else "skip"
            raise BadInput(f"{what}: {len(items)}.{listed}\nSet data.{setting}={remedy} to go on without them.")
        self.add(f"{what}: {len(items)}, left out by data.{setting}={value}.", listed)
