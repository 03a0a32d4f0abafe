"""A table about the images: where its header is, and which column says what."""

from collections.abc import Sequence
from dataclasses import dataclass

from xaigate.data.annotations.via import via_header
from xaigate.data.layout.lookup import Lookup
from xaigate.data.layout.names import MASK_WORDS, words
from xaigate.data.tables import Row, column_key
from xaigate.errors import BadInput, require

# The usual names of each kind of column, the surer ones first.
LABEL_COLUMNS = (
    ("label", "labels", "class", "classname", "classlabel", "classification", "category", "target"),
    ("diagnosis", "dx", "finding", "findings", "findinglabels", "pathology"),
)
PATIENT_COLUMNS = (
    ("patientid", "patient", "patientno", "patientnumber", "subjectid", "subject", "pid", "mrn"),
    ("caseid", "studyid", "studyinstanceuid"),
    ("lesionid",),
)
SPLIT_COLUMNS = (("split", "subset", "partition", "set"),)
FILE_WORDS = frozenset({"file", "filename", "filepath", "path", "image", "img", "imageid", "imagename", "name", "id"})
TRUTH = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False, "": False}


@dataclass(frozen=True)
class Table:
    """Every row has a cell for each name in `header`; `file` is the column that names the images."""

    path: str
    header: tuple[str, ...]
    rows: list[Row]
    file: int

    def columns(self, names: Sequence[str]) -> list[int]:
        """Those of the named columns that this table has."""
        return _columns(self.header, names)

    def column(self, setting: str, names: Sequence[str], usual: tuple[tuple[str, ...], ...]) -> int | None:
        """The column that the setting names or, if it is not set, that has a usual name."""
        for tier in [(name,) for name in names] or usual:
            found = self.columns(tier)
            require(
                len({tuple(row.cells[column] for row in self.rows) for column in found}) <= 1,
                f"{self.path} has the columns {', '.join(self.header[column] for column in found)}; "
                f"data.{setting} must name one, and only one may have that name.",
            )
            if found:
                return found[0]
        return None

    def mask_columns(self) -> list[int]:
        return [column for column, name in enumerate(self.header) if "mask" in name.lower()]

    def one_hot_columns(self) -> list[int]:
        """The columns that mostly hold 0 or 1, if they are several, and either all there is or mostly sum to one."""
        known = {self.file, *self.mask_columns(), *self.columns(sum(PATIENT_COLUMNS + SPLIT_COLUMNS, ()))}
        rest = [column for column, name in enumerate(self.header) if name and column not in known]
        half = len(self.rows) / 2
        binary = [column for column in rest if sum(row.cells[column] in ("0", "1") for row in self.rows) > half]
        single = sum([row.cells[column] for column in binary].count("1") == 1 for row in self.rows)
        return binary if len(binary) > 1 and (binary == rest or single > 0.8 * len(self.rows)) else []


def find_table(
    path: str, sheets: list[list[Row]], images: Lookup, header: Sequence[str], file_column: Sequence[str]
) -> Table | None:
    """The first sheet that names any of the images, or None. `header` is for a table that has none."""
    for rows in sheets:
        first = next((index for index, row in enumerate(rows) if any(map(images.knows, row.cells))), None)
        if first is None or via_header(rows):
            continue
        names = tuple(header)
        if not header:
            require(first, f"{path} has no header row; add one, or name its columns with data.table_header.")
            # Title rows above the header fill fewer cells than it does; pandas leaves its first cell empty.
            filled = [sum(map(bool, row.cells[1:])) for row in rows[:first]]
            start = filled.index(max(filled))
            names, rows = rows[start].cells, [row for row in rows[start + 1 :] if row.cells != rows[start].cells]
        rows = [_padded(path, row, len(names)) for row in rows]
        return Table(path, names, rows, _file_column(path, names, rows, images, file_column))
    return None


def _columns(header: tuple[str, ...], names: Sequence[str]) -> list[int]:
    keys = [column_key(name) for name in header]
    return [column for name in names for column, key in enumerate(keys) if key == column_key(name)]


def _padded(path: str, row: Row, width: int) -> Row:
    if any(row.cells[width:]):
        raise BadInput(f"{path}, line {row.line}: it has {len(row.cells)} cells, but the header has {width}.")
    return row if len(row.cells) == width else Row(row.line, (row.cells + ("",) * width)[:width])


def _file_column(path: str, header: tuple[str, ...], rows: list[Row], images: Lookup, names: Sequence[str]) -> int:
    if named := _columns(header, names):
        return named[0]

    def evidence(column: int) -> tuple[bool, int, int]:
        # Where the files are numbered, a row counter or a patient's number matches them too.
        known = [cell for cell in {row.cells[column] for row in rows} if images.knows(cell)]
        said = set(words(header[column]))
        named = 0 if said & MASK_WORDS else 2 if said & (FILE_WORDS - {"id"}) else 1 if "id" in said else 0
        return any(not cell.isdigit() for cell in known) and not said & MASK_WORDS, named * bool(known), len(known)

    best, *others = sorted(range(len(header)), key=evidence, reverse=True)
    require(
        not others or evidence(others[0]) != evidence(best) or not evidence(best)[2] or evidence(best)[0],
        f"In {path}, more than one of the columns {', '.join(header)} could name the images; set data.file_column.",
    )
    return best
