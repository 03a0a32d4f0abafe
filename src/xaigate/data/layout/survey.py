"""The state that the parts of a layout share while they are read."""

from collections import defaultdict
from functools import cached_property

from xaigate.data.annotations.shapes import Drawing
from xaigate.data.cases import Notes
from xaigate.data.layout.inventory import sort_files
from xaigate.data.layout.lookup import Lookup
from xaigate.data.layout.names import extension, matching
from xaigate.data.listing import Listing
from xaigate.data.settings import DataSettings
from xaigate.errors import require


class Survey:
    """A root's files, and what has been learnt of each image.

    An image may be given several labels, splits or patients. It then becomes several cases with the same pixels,
    and the checks for leakage deal with it as they do with copies of a file.
    """

    def __init__(self, listing: Listing, settings: DataSettings, notes: Notes) -> None:
        self.root, self.files, self.settings, self.notes = listing.root, listing.files, settings, notes
        self.excluded = set(matching(listing.files, settings.exclude))
        pictures, masks = sort_files(listing, settings)
        wanted = matching(pictures, settings.images, "images") if settings.images else pictures
        self.images = [path for path in wanted if path not in self.excluded]
        require(self.images, f"Found no PNG, JPEG, TIFF, BMP or DICOM images in {self.root}.")
        self.mask_files = [mask for mask in masks if mask.path not in self.excluded]
        self._left_out = Lookup(set(pictures) - set(self.images))

        self.labels: dict[str, tuple[str, ...]] = {}
        self.splits: dict[str, tuple[str, ...]] = {}
        self.patients: dict[str, tuple[str, ...]] = {}
        self.subgroups: dict[str, dict[str, str]] = {}
        self.masks: dict[str, dict[str, list[str | Drawing]]] = defaultdict(lambda: defaultdict(list))
        self.unmatched: list[str] = []
        self.one_hot = False
        self.tables = ""
        """The tables and their columns, for messages."""

    @cached_property
    def lookup(self) -> Lookup:
        return Lookup(self.images)

    def image_named(self, name: str, written_in: str, place: str = "") -> str | None:
        """A name without an image is recorded, unless the settings have left that image out."""
        image = self.lookup.find(name, written_in)
        if image is None and not self._left_out.knows(name):
            self.unmatched.append(f"{written_in}{place}: there is no image {name!r}")
        return image

    def named(self, setting: str) -> list[str]:
        """The files that a setting's patterns select."""
        return matching(self.files, getattr(self.settings, setting), setting)

    def lying_about(self, *extensions: str) -> list[str]:
        """Files that may say something about the images, although no setting names them."""
        return [path for path in self.files if extension(path) in extensions and path not in self.excluded]


def record(facts: dict[str, tuple[str, ...]], image: str, value: str) -> None:
    if value not in facts.get(image, ()):
        facts[image] = (*facts.get(image, ()), value)
