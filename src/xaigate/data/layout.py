"""From a folder's files to labelled cases."""

from xaigate.data.cases import Case, Notes
from xaigate.data.listing import Listing
from xaigate.data.names import is_image, mask_kind, split_named
from xaigate.data.settings import DataSettings


def find_cases(listing: Listing, settings: DataSettings, notes: Notes) -> list[Case]:
    cases, masks = {}, []
    for path in filter(is_image, listing.files):
        *folders, name = path.split("/")
        kind = mask_kind(folders[-1], settings.masks)
        if kind or folders[-1] == "images":
            folders.pop()
        if kind:
            masks.append(((*folders, name), kind, path))
        else:
            cases[*folders, name] = Case(path, folders[-1], next(filter(None, map(split_named, folders)), None))
    for key, kind, path in masks:
        setattr(cases[key], kind, (path,))
    return list(cases.values())
