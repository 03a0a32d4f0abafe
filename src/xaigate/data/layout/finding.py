"""The cases under a root: every source of facts is read, and the classes that are wanted are kept."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import product

import numpy as np

from xaigate.data.cases import Case, Notes
from xaigate.data.layout.from_folders import read_folders, read_split_lists
from xaigate.data.layout.from_outlines import pair_mask_files, read_drawings, settle_plain_masks
from xaigate.data.layout.from_tables import read_tables
from xaigate.data.layout.names import folded
from xaigate.data.layout.survey import Survey, record
from xaigate.data.listing import Listing
from xaigate.data.settings import DataSettings
from xaigate.errors import require, unknown

UNKNOWN_SUBGROUP = "unknown"


def find_cases(listing: Listing, settings: DataSettings, notes: Notes) -> list[Case]:
    survey = Survey(listing, settings, notes)
    read_tables(survey)
    pair_mask_files(survey)
    read_split_lists(survey)
    read_folders(survey)
    read_drawings(survey)
    settle_plain_masks(survey)
    _read_patient_pattern(survey)
    cases = _down_sample(_cases(survey), settings)
    notes.stop_or_skip(survey.unmatched, "Files and entries that match nothing", "unmatched", settings.unmatched)
    require(cases, "No image is left to prepare.")
    return cases


def _read_patient_pattern(survey: Survey) -> None:
    if survey.settings.patient_pattern:
        pattern = re.compile(survey.settings.patient_pattern)
        for image in survey.images:
            if match := pattern.search(image):
                record(survey.patients, image, "/".join(filter(None, match.groups())) or match[0])


def _cases(survey: Survey) -> list[Case]:
    settings = survey.settings
    classes = _classes(survey)
    spellings = {name: _usual_spellings(values.values()) for name, values in survey.subgroups.items()}
    # One split for all, such as a download's only folder `train`, is no division.
    divided = len({split for splits in survey.splits.values() for split in splits}) > 1
    divided |= bool(survey.splits) and not survey.labels.keys() <= survey.splits.keys()
    cases = []
    for image in survey.images:
        labels = sorted({kept for label in survey.labels.get(image, ()) if (kept := classes[label])})
        if image not in survey.labels:
            survey.unmatched.append(f"{image}: no table gives it a class")
        elif labels and divided and image not in survey.splits:
            survey.unmatched.append(f"{image}: it is in no split (data.resplit=true makes new ones)")
        elif labels and settings.patient_pattern and image not in survey.patients:
            survey.unmatched.append(f"{image}: data.patient_pattern does not match it")
        else:
            lesion, organ = (tuple(survey.masks[kind].get(image, ())) for kind in ("lesion", "organ"))
            subgroups = tuple(
                spellings[name][value] if (value := survey.subgroups.get(name, {}).get(image)) else UNKNOWN_SUBGROUP
                for name in settings.subgroups
            )
            splits = survey.splits[image] if divided and labels else (None,)
            facts = product(labels, splits, survey.patients.get(image, (None,)))
            cases += [Case(image, label, split, patient, lesion, organ, subgroups) for label, split, patient in facts]
    return cases


def _usual_spellings(values: Iterable[str]) -> dict[str, str]:
    """Values that differ only in letter case or spacing are one, spelt as most of them are."""
    counts = Counter(values)
    usual: dict[tuple[str, ...], str] = {}
    for value in sorted(counts, key=lambda value: (-counts[value], value)):
        usual.setdefault(tuple(folded(value).split()), " ".join(value.split()))
    return {value: usual[tuple(folded(value).split())] for value in counts}


def _classes(survey: Survey) -> dict[str, str | None]:
    """The class that each label as written stands for, or None if it is dropped."""
    settings = survey.settings
    spelt = _usual_spellings(label for labels in survey.labels.values() for label in labels)
    found = set(spelt.values())
    if len(found) < len(spelt):
        survey.notes.add(
            f"{len(spelt)} spellings of classes differ only in case or spacing, and are read as {len(found)}."
        )
    for setting, names in (("rename", found), ("drop", found | set(settings.rename.values()))):
        for name in getattr(settings, setting):
            if folded(name) not in map(folded, names):
                raise unknown(f"class in data.{setting}", name, names)
    renamed = {folded(old): new for old, new in settings.rename.items()}
    dropped = set(map(folded, settings.drop))
    classes = {label: renamed.get(folded(name), name) for label, name in spelt.items()}
    return {label: None if {folded(spelt[label]), folded(name)} & dropped else name for label, name in classes.items()}


def _down_sample(cases: list[Case], settings: DataSettings) -> list[Case]:
    """At most `max_per_class` files of a class, spread over the given splits as the class is."""
    if settings.max_per_class is None:
        return cases
    strata: dict[str, dict[str | None, dict[str, None]]] = defaultdict(lambda: defaultdict(dict))
    for case in cases:
        strata[case.label][case.split][case.path] = None
    generator = np.random.default_rng(settings.seed)
    kept = set()
    for splits in strata.values():
        ranked = [
            (rank / len(paths), path)
            for paths in splits.values()
            for rank, path in zip(generator.permutation(len(paths)), paths, strict=True)
        ]
        kept |= {path for _, path in sorted(ranked)[: settings.max_per_class]}
    return [case for case in cases if case.path in kept]
