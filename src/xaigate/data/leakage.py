"""Copies and patients are joined into groups, and no group is left on two sides of a split."""

import numpy as np
import pandas as pd

from xaigate.data.cases import Notes, listed
from xaigate.data.duplicates import families, join
from xaigate.data.settings import SPLITS, DataSettings
from xaigate.data.splits import complete_split
from xaigate.errors import BadInput, require

NOT_PATIENTS = ("unknown", "anonymous", "anonymized", "anonymised", "anon", "none")


def group_and_split(
    files: pd.DataFrame, signatures: np.ndarray | None, settings: DataSettings, notes: Notes
) -> pd.DataFrame:
    """`files` in the order of their ids, with `family` (of near duplicates), `group`, `split` and `left_out` (why).

    Row i of `files` has `signatures[i]`; without signatures, only identical images are joined.
    """
    files = files.sort_values(["id", "path"], kind="stable")
    patients = files["patient"].astype("str").where(files["patient"].notna()).str.casefold()
    files = files.assign(
        image=pd.factorize(files["id"])[0],
        person=pd.factorize(patients.mask(patients.isin(NOT_PATIENTS)).str.replace(r"\s+", " ", regex=True))[0],
        left_out="",
        group=-1,
    )
    distinct = files.index[~files["id"].duplicated()].to_numpy()
    files["family"] = files["image"] if signatures is None else families(signatures, distinct)[files["image"]]
    _drop_conflicts(files, settings, notes)
    if files["split"].notna().any():
        _drop_leaks(files, settings, notes)

    kept = _kept(files)
    require(len(kept), "No image is left to prepare.")
    files.loc[kept.index, "group"] = pd.factorize(join(kept["family"].to_numpy(), kept["person"].to_numpy()))[0]
    images = _kept(files).drop_duplicates("id")
    given, labels = images["split"].fillna("train").to_numpy(), images["label"].to_numpy()
    split = complete_split(
        given, labels, images["group"].to_numpy(), settings.test_share, settings.val_share, settings.seed
    )
    files["split"] = (
        files["id"].map(pd.Series(split, images["id"], "str")).where(files["left_out"] == "", files["split"])
    )
    _remark(_kept(files), notes)
    return files


def one_row_an_image(files: pd.DataFrame) -> pd.DataFrame:
    """Identical files collapse into one row, which has the masks of them all."""
    kept = _kept(files)
    images = kept.drop_duplicates("id").set_index("id")
    copies = kept[kept["id"].duplicated(keep=False)]
    for kind in ("lesion", "organ"):
        united: dict[str, tuple[int, ...]] = {}
        for image, offsets in zip(copies["id"], copies[kind], strict=True):
            united[image] = united.get(image, ()) + offsets
        images[kind] = [united.get(image, offsets) for image, offsets in images[kind].items()]
    return images.reset_index()


def _kept(files: pd.DataFrame) -> pd.DataFrame:
    return files[files["left_out"] == ""]


def _spanning(files: pd.DataFrame, key: str, column: str) -> pd.DataFrame:
    """The files whose `key` goes with more than one value of `column`."""
    return files[(files.groupby(key)[column].transform("nunique") > 1) & (files[key] >= 0)]


def _described(files: pd.DataFrame, key: str, column: str) -> list[str]:
    described: dict[int, dict[str, str]] = {}
    for number, value, path in zip(files[key], files[column], files["path"], strict=True):
        described.setdefault(number, {}).setdefault(value, f"{path} ({value})")
    return [" and ".join(sides.values()) for sides in described.values()]


def _drop_conflicts(files: pd.DataFrame, settings: DataSettings, notes: Notes) -> None:
    conflicts = _spanning(files, "image", "label")
    described = _described(conflicts, "image", "label")
    notes.stop_or_skip(described, "Identical images with different labels", "conflicts", settings.conflicts)
    files.loc[conflicts.index, "left_out"] = "identical to an image with another label"


def _drop_leaks(files: pd.DataFrame, settings: DataSettings, notes: Notes) -> None:
    kept = _kept(files)
    patients, copies = (_described(_spanning(kept, key, "split"), key, "split") for key in ("person", "image"))
    if patients or copies:
        counts = f"The given split leaks: {len(patients)} patients and {len(copies)} identical images are on two sides."
        if settings.leaks == "stop":
            raise BadInput(
                f"{counts}{listed(patients + copies)}\n"
                "Set data.leaks=drop to keep each on its most held-out side only (test, then val)."
            )
        leaked = _behind(kept, join(kept["image"].to_numpy(), kept["person"].to_numpy()))
        files.loc[leaked, "left_out"] = "its patient or its pixels are held out"
        notes.add(f"{counts} data.leaks=drop left out {len(leaked)} files.")
    kept = _kept(files)
    near = _behind(kept, kept["family"].to_numpy())
    files.loc[near, "left_out"] = "near duplicate of a held-out image"
    if len(near):
        counts = " and ".join(f"{n} from {split}" for split, n in kept.loc[near, "split"].value_counts().items())
        notes.add(
            f"Near duplicates of held-out images were dropped: {counts}.", listed(kept.loc[near, "path"].tolist())
        )


def _behind(files: pd.DataFrame, groups: np.ndarray) -> pd.Index:
    """The files whose group reaches into a more held-out split than their own."""
    rank = files["split"].map(SPLITS.index)
    return files.index[rank < rank.groupby(groups).transform("max")]


def _remark(kept: pd.DataFrame, notes: Notes) -> None:
    images = kept.drop_duplicates("id")
    if copies := kept["path"].nunique() - len(images):
        notes.add(f"{copies} files are identical to another, and are stored once.")
    related = images[images["family"].duplicated(keep=False)]
    if len(related):
        notes.add(f"{len(related)} images are near duplicates, in {related['family'].nunique()} families.")
    if mixed := _described(_spanning(related, "family", "label"), "family", "label"):
        notes.add(f"Warning: {len(mixed)} families of near duplicates have more than one label.", listed(mixed))
    if unknown := int((kept.groupby("id")["person"].max() < 0).sum()):
        notes.add(f"{unknown} images have no patient id, so one patient's different scans may lie in different splits.")
