"""Labels, patients, splits, masks and subgroups from the tables beside the images."""

import re
from collections.abc import Sequence

from xaigate.data.cases import listed
from xaigate.data.layout.columns import LABEL_COLUMNS, PATIENT_COLUMNS, SPLIT_COLUMNS, TRUTH, Table, find_table
from xaigate.data.layout.lookup import Lookup
from xaigate.data.layout.names import IMAGE_EXTENSIONS, extension, mask_kind, split_mentioned, split_named
from xaigate.data.layout.survey import Survey, record
from xaigate.data.tables import Row, read_sheets
from xaigate.errors import BadInput, require, unknown

MISSING = frozenset({"", "-", "?", "na", "n/a", "#n/a", "nan", "null"})
COLUMN_SETTINGS = ("one_hot_columns", "lesion_columns", "organ_columns", "subgroups")
ALTERNATIVE_COLUMN_SETTINGS = ("file_column", "label_column", "patient_column", "split_column")


def read_tables(survey: Survey) -> None:
    """Labels come from the tables that data.table names, or from the only one that has any.

    Patients come from every table, named or not: one that is overlooked would leak between the splits.
    """
    settings = survey.settings
    named = survey.named("table")
    others = [path for path in survey.lying_about("csv", "tsv", "xlsx", "xls", "ods") if path not in named]
    tables = [table for path in named + others if (table := _read(survey, path, path in named))]
    _require_named_columns(survey, tables)
    chosen = [table for table in tables if table.path in named or not named]
    labelled = [table for table in chosen if settings.labels != "folders" and _label_columns(survey, table)]
    if not labelled and (
        settings.labels == "table" or (named and settings.labels == "auto" and _no_ids(chosen, survey))
    ):
        raise BadInput(f"Found no column of classes; name it with data.label_column.{describe(chosen)}")
    parts = {split_mentioned(table.path) for table in labelled} - {None}
    require(
        named or len(labelled) <= max(1, len(parts)),
        f"Several tables give classes; choose with data.table.{describe(labelled)}",
    )
    silent = [path for path in others if not any(table.path == path for table in tables)]
    survey.tables = describe(tables) + listed([f"{path}, in which no cell names an image" for path in silent])
    for table in tables:
        _take(survey, table, any(table is each for each in labelled), any(table is each for each in chosen))


def describe(tables: list[Table]) -> str:
    return listed([f"{table.path}, with the columns {', '.join(table.header)}" for table in tables])


def _no_ids(tables: list[Table], survey: Survey) -> bool:
    settings = survey.settings
    asked = settings.patient_column or settings.split_column or settings.subgroups or settings.lesion_columns
    return not asked and not any(table.columns(sum(PATIENT_COLUMNS + SPLIT_COLUMNS, ())) for table in tables)


def _read(survey: Survey, path: str, named: bool) -> Table | None:
    settings = survey.settings
    try:
        sheets = read_sheets(survey.root / path)
        table = find_table(path, sheets, survey.lookup, settings.table_header if named else (), settings.file_column)
    except BadInput as error:
        hint = "" if named else "\nIt may hold classes or patients. If it does not, pass over it with data.exclude."
        raise BadInput(f"{error}{hint}") from error
    require(table or not named, f"No cell of {path} names one of the images, such as {survey.images[0]}.")
    return table


def _require_named_columns(survey: Survey, tables: list[Table]) -> None:
    for setting in COLUMN_SETTINGS + ALTERNATIVE_COLUMN_SETTINGS:
        names = getattr(survey.settings, setting)
        absent = [name for name in names if not any(table.columns((name,)) for table in tables)]
        if absent and (setting in COLUMN_SETTINGS or len(absent) == len(names)):
            require(tables, f"data.{setting} is set, but no table names the images; give one with data.table.")
            raise unknown(f"column for data.{setting}", absent[0], {name for each in tables for name in each.header})


def _label_columns(survey: Survey, table: Table) -> list[int]:
    """One column of class names, or several one-hot columns."""
    settings = survey.settings
    if settings.one_hot_columns:
        return table.columns(settings.one_hot_columns)
    column = table.column("label_column", settings.label_column, LABEL_COLUMNS)
    if column is None:
        return [] if settings.label_column else table.one_hot_columns()
    return [column]


def _take(survey: Survey, table: Table, labelled: bool, chosen: bool) -> None:
    settings = survey.settings
    labels = _label_columns(survey, table) if labelled else []
    patient = table.column("patient_column", settings.patient_column, PATIENT_COLUMNS)
    split = table.column("split_column", settings.split_column, SPLIT_COLUMNS) if chosen else None
    subgroups = {name: column for name in settings.subgroups for column in table.columns((name,))}
    require(
        not {patient, table.file} & set(subgroups.values()),
        "data.subgroups must not name the column of files or of patients: subgroups are shared with the set.",
    )
    masks = _mask_columns(survey, table) if chosen else {}
    roles: dict[str, Sequence[int | None]] = {
        "classes": labels,
        "patients": [patient],
        "splits": [split],
        "masks": list(masks),
    }
    used = [
        f"{role} from {', '.join(table.header[column] for column in columns if column is not None)}"
        for role, columns in roles.items()
        if columns not in ([], [None])
    ]
    if used:
        survey.notes.add(f"A table gives {'; '.join(used)}.", f"({table.path})")
    pictures = Lookup([*survey.images, *(mask.path for mask in survey.mask_files)] if masks else ())
    for row in table.rows:
        place, name = f", line {row.line}", row.cells[table.file]
        image = survey.image_named(name, table.path, place) if labelled else survey.lookup.find(name, table.path)
        if image is None:
            continue
        if labels and (label := _label(table, row, labels)):
            record(survey.labels, image, label)
        if patient is not None and row.cells[patient].lower() not in MISSING:
            record(survey.patients, image, row.cells[patient])
        if not settings.resplit and (part := _split(table, row, split, labelled)):
            record(survey.splits, image, part)
        for subgroup, column in subgroups.items():
            if row.cells[column].lower() not in MISSING:
                survey.subgroups.setdefault(subgroup, {})[image] = row.cells[column]
        for column, kind in masks.items():
            for mask in _mask_names(row.cells[column], pictures):
                if found := pictures.find(mask, table.path):
                    survey.masks[kind][image].append(found)
                else:
                    survey.unmatched.append(f"{table.path}{place}: there is no mask {mask!r}")
    if labelled:
        survey.one_hot |= len(labels) > 1
        require(survey.labels, f"No row of {table.path} has both an image and a class.")
        _refuse_joined_labels(table, labels)


def _label(table: Table, row: Row, columns: list[int]) -> str | None:
    if len(columns) == 1:
        return None if row.cells[columns[0]].lower() in MISSING else row.cells[columns[0]]
    for column in columns:
        if row.cells[column].lower() not in TRUTH:
            raise BadInput(
                f"{table.path}, line {row.line}: {table.header[column]} is {row.cells[column]!r}, not 0 or 1."
            )
    positives = [table.header[column] for column in columns if TRUTH[row.cells[column].lower()]]
    if len(positives) > 1:
        raise BadInput(
            f"{table.path}, line {row.line}: {row.cells[table.file]} has several labels ({', '.join(positives)}), but "
            f"an image must have one. data.label_column={positives[0]} trains one column as a two-class task."
        )
    return positives[0] if positives else None


def _refuse_joined_labels(table: Table, columns: list[int]) -> None:
    values = dict.fromkeys(row.cells[columns[0]] for row in table.rows)
    for value in values:
        parts = [part.strip() for part in re.split(r"[|;]", value)]
        require(
            len(parts) == 1 or not any(part in values for part in parts),
            f"{table.path} gives some images several labels, such as {value!r}, but an image must have one. "
            "Add a 0/1 column for the finding of interest, and name it with data.label_column.",
        )


def _split(table: Table, row: Row, column: int | None, labelled: bool) -> str | None:
    if column is None:
        return split_mentioned(table.path) if labelled else None
    cell = row.cells[column]
    if cell.lower() not in MISSING and not split_named(cell):
        raise BadInput(
            f"{table.path}, line {row.line}: the split {cell!r} is not train, val or test. "
            "data.resplit=true ignores this column."
        )
    return split_named(cell)


def _mask_columns(survey: Survey, table: Table) -> dict[int, str]:
    settings = survey.settings
    named = dict.fromkeys(table.columns(settings.lesion_columns), "lesion")
    named |= dict.fromkeys(table.columns(settings.organ_columns), "organ")
    return named or {
        column: "lesion" if "other" in table.header[column].lower() else mask_kind(table.header[column])
        for column in table.mask_columns()
        if any(extension(row.cells[column]) in IMAGE_EXTENSIONS for row in table.rows)
    }


def _mask_names(cell: str, pictures: Lookup) -> list[str]:
    names = [name.strip() for name in re.split(r"[&;|,]", cell)]
    if not all(map(pictures.knows, names)) and pictures.knows(cell):
        return [cell]
    return [name for name in names if name.lower() not in MISSING]
