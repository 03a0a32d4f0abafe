"""Classes and splits from the folders that the images lie in, and splits from lists of names."""

import posixpath
from collections import Counter
from collections.abc import Iterable
from pathlib import PurePosixPath

from xaigate.data.cases import listed
from xaigate.data.layout.names import IMAGE_WORDS, folded, folder_of, split_mentioned, split_named
from xaigate.data.layout.survey import Survey, record
from xaigate.data.tables import read_text
from xaigate.errors import BadInput, require


def read_folders(survey: Survey) -> None:
    counts = Counter(map(folder_of, survey.images))
    shared = len(PurePosixPath(posixpath.commonpath(counts)).parts)
    names = {folder: [name for name in folder.split("/")[shared:] if name] for folder in counts}
    splits = {folder: next(filter(None, map(split_named, names[folder])), None) for folder in counts}
    levels = {
        folder: [name for name in names[folder] if not split_named(name) and folded(name) not in IMAGE_WORDS]
        for folder in counts
    }
    found = listed([f"{folder or '.'}/ ({count} images)" for folder, count in counts.items()])
    if survey.labels:
        _refuse_two_readings(survey, levels, found)
    else:
        classes = _classes(survey, levels, splits, found)
        survey.labels = {image: (classes[folder_of(image)],) for image in survey.images}
    if not survey.splits and not survey.settings.resplit:
        survey.splits = {image: (split,) for image in survey.images if (split := splits[folder_of(image)])}
    if len(survey.splits) < len(survey.images) and survey.splits and ("train",) not in survey.splits.values():
        survey.notes.add("Only held-out images are named, so all others are for training.")
        survey.splits = dict.fromkeys(survey.images, ("train",)) | survey.splits


def _classes(survey: Survey, levels: dict[str, list[str]], splits: dict[str, str | None], found: str) -> dict[str, str]:
    settings = survey.settings
    depths = {len(names) for names in levels.values()}
    tables = f"\nNo column of classes was recognised in:{survey.tables}" if survey.tables else ""
    require(
        max(depths) > 0,
        f"Found no classes: they come from two or more folders, or a table's column (data.table, data.label_column). "
        f"The images lie in:{found}{tables}",
    )
    level = settings.class_level or 1
    alike = len({split is None for split in splits.values()}) == 1 or settings.split_lists or survey.splits
    require(
        min(depths) >= level and (settings.class_level or (alike and len(depths) == 1)),
        f"The folders are not all laid out alike, so some may not be classes:{found}\n"
        "Leave out what is not a class with data.exclude=[FOLDER]; data.annotations can still name files in it. "
        "If the top folders are all classes, set data.class_level=1.",
    )
    example = max(levels.values(), key=len)
    require(
        settings.class_level or max(depths) == 1,
        f"The images lie {len(example)} folders deep:{found}\nSay which is the class with "
        + " or ".join(f"data.class_level={index} (such as {name})" for index, name in enumerate(example, 1))
        + ". If another is the patient, name it with data.patient_pattern.",
    )
    classes = {folder: names[level - 1] for folder, names in levels.items()}
    require(
        settings.labels == "folders" or not _are_parts(classes.values()),
        f"These folders look like parts of a download rather than classes:{found}{tables}\n"
        "Name the classes with data.table and data.label_column, or set data.labels=folders.",
    )
    return classes


def _are_parts(folders: Iterable[str]) -> bool:
    """Such as images_part_1 and images_part_2."""
    name, *others = {folded(folder).rstrip("0123456789") for folder in folders}
    return not others and any(word in name for word in ("part", "image", "batch"))


def _refuse_two_readings(survey: Survey, levels: dict[str, list[str]], found: str) -> None:
    """The folders may be the classes meant, if they sort a table's labels into fewer kinds or it has only flags."""
    settings = survey.settings
    if settings.labels == "table" or settings.table or settings.label_column or settings.one_hot_columns:
        return
    pairs = {(labels[0], *levels[folder_of(image)][:1]) for image, labels in survey.labels.items()}
    folders = {pair[1] for pair in pairs if len(pair) > 1}
    coarser = len(folders) < len({pair[0] for pair in pairs}) == len(pairs)
    require(
        len(folders) < 2 or _are_parts(folders) or not (coarser or survey.one_hot),
        f"Both the folders and a table could give the classes; choose with data.labels=folders or data.labels=table."
        f"{found}{survey.tables}",
    )


def read_split_lists(survey: Survey) -> None:
    """A list has a name a line, perhaps followed by a label. Its own name says which split it is."""
    if survey.settings.resplit:
        return
    named, tables = survey.named("split_lists"), survey.named("table")
    for path in named or [path for path in survey.lying_about("txt") if split_mentioned(path) and path not in tables]:
        split = split_mentioned(path) or split_named(folder_of(path).rpartition("/")[2])
        if split is None:
            raise BadInput(f"The name of the split list {path} must hold one of the words train, val and test.")
        lines = enumerate(map(str.strip, read_text(survey.root / path).splitlines()), 1)
        names = {number: _name_in(line, survey) for number, line in lines if line}
        require(names, f"The split list {path} is empty; fill it, or pass over it with data.exclude.")
        if not named and not any(map(survey.lookup.knows, names.values())):
            continue
        survey.notes.add(f"A list gives {len(names)} images to {split}.", f"({path})")
        for number, name in names.items():
            if image := survey.image_named(name, path, f", line {number}"):
                record(survey.splits, image, split)


def _name_in(line: str, survey: Survey) -> str:
    return next(filter(survey.lookup.knows, (line, line.strip('"'), line.rsplit(maxsplit=1)[0])), line)
