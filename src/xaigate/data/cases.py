"""What a layout finds, and what is said about it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from xaigate.data.annotations.shapes import Drawing
from xaigate.errors import BadInput
from xaigate.progress import say


@dataclass(slots=True)
class Case:
    """An image file with all that is known about it. Paths, of masks too, are relative to the root."""

    path: str
    label: str = ""
    split: str | None = None
    patient: str | None = None
    lesion: tuple[str | Drawing, ...] = ()
    organ: tuple[str | Drawing, ...] = ()
    subgroups: tuple[str, ...] = ()


@dataclass
class Notes:
    """Remarks go into the report, which is shared, so file names are only ever said on the terminal."""

    remarks: list[str] = field(default_factory=list)

    def add(self, remark: str, private: str = "") -> None:
        self.remarks.append(remark)
        say(f"{remark} {private}".rstrip())

    def stop_or_skip(self, items: Sequence[str], what: str, setting: str, value: str, most: int = 10) -> None:
        """Deal with the `items` that `what` describes as the setting says: stop, or else leave them out."""
        if not items:
            return
        if value == "stop":
            remedy = "drop" if setting == "conflicts" else "skip"
            raise BadInput(
                f"{what}: {len(items)}.{listed(items, most)}\nSet data.{setting}={remedy} to go on without them."
            )
        self.add(f"{what}: {len(items)}, left out by data.{setting}={value}.", listed(items, most))


def listed(items: Sequence[str], most: int = 10) -> str:
    """A line for each item."""
    more = [f"and {len(items) - most} more"] if len(items) > most else []
    return "".join(f"\n  {item}" for item in [*items[:most], *more])
