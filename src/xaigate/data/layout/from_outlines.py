"""Mask files and annotations, joined to their images."""

from dataclasses import replace

from xaigate.data.annotations.reading import read_annotations
from xaigate.data.annotations.shapes import Drawing, Region
from xaigate.data.layout.names import HEALTHY_CLASSES, ORGAN_WORDS, folded, words
from xaigate.data.layout.survey import Survey
from xaigate.data.masks import read_mask
from xaigate.data.settings import DataSettings
from xaigate.errors import BadInput, require, unknown

NOT_REGIONS = ("__ignore__", "_background_")


def pair_mask_files(survey: Survey) -> None:
    """Masks that a table has given to an image are taken as given; the others are paired by name."""
    given = {mask for by_image in survey.masks.values() for masks in by_image.values() for mask in masks}
    survey.images = [image for image in survey.images if image not in given]
    for mask in survey.mask_files:
        if mask.path not in given and (image := survey.image_named(mask.image, mask.path)):
            survey.masks[mask.kind][image].append(mask.path)


def settle_plain_masks(survey: Survey) -> None:
    """Decide what masks outline whose names do not say."""
    plain = survey.masks.pop("plain", None)
    if not plain:
        return
    kind: str = survey.settings.masks
    if kind == "auto":
        healthy = [
            str(masks[0])
            for image, masks in plain.items()
            if any("".join(words(label)) in HEALTHY_CLASSES for label in survey.labels.get(image, ()))
        ][:20]
        organs = 2 * sum(_shows_something(survey, mask) for mask in healthy) > len(healthy)
        kind = "organ" if organs else "lesion"
        reason = ", since healthy images have them too" if organs else ""
        survey.notes.add(f"Masks whose names do not say what they show are read as {kind}s{reason} (data.masks).")
    for image, masks in plain.items():
        survey.masks[kind][image] += masks


def _shows_something(survey: Survey, mask: str) -> bool:
    try:
        return bool(read_mask(survey.root / mask).any())
    except BadInput:
        return False  # It is reported later, with the other unreadable files.


def read_drawings(survey: Survey) -> None:
    settings = survey.settings
    named = survey.named("annotations")
    regions: list[Region] = []
    faults = []
    for path in named or survey.lying_about("json", "csv"):
        try:
            drawings = read_annotations(survey.root / path)
        except BadInput as error:
            faults.append(str(error))
            continue
        require(drawings is not None or not named, f"{path} is not a VIA, COCO or LabelMe file (data.annotations).")
        for drawing in drawings or ():
            if drawing.regions and (image := survey.image_named(drawing.image, path)):
                regions += drawing.regions
                _sort_regions(survey, image, drawing)
    survey.notes.stop_or_skip(
        faults, "Annotation files that cannot be read", "unreadable", settings.unreadable, len(faults)
    )
    labels = {label for region in regions for label in region.labels}
    for setting in ("lesion_labels", "organ_labels"):
        for label in getattr(settings, setting):
            if folded(label) not in map(folded, labels):
                raise unknown(f"region label for data.{setting}", label, labels)
    if regions:
        flat = sum(region.shape is None for region in regions)
        passed_over = f"; {flat} points and lines have no area and are passed over" if flat else ""
        survey.notes.add(f"Annotation files give {len(regions) - flat} regions{passed_over}.")


def _sort_regions(survey: Survey, image: str, drawing: Drawing) -> None:
    for kind in ("lesion", "organ"):
        if regions := tuple(region for region in drawing.regions if _kind(region, survey.settings) == kind):
            survey.masks[kind][image].append(replace(drawing, regions=regions))


def _kind(region: Region, settings: DataSettings) -> str | None:
    labels = set(map(folded, region.labels))
    if region.shape is None or labels & set(NOT_REGIONS):
        return None
    if labels & set(map(folded, settings.lesion_labels)):
        return "lesion"
    named_organ = any(set(words(label)) - {"left", "right"} in ({word} for word in ORGAN_WORDS) for label in labels)
    if labels & set(map(folded, settings.organ_labels)) or (named_organ and not settings.organ_labels):
        return "organ"
    return None if settings.lesion_labels else "lesion"
