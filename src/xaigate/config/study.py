"""A study: data × models × augmentations × seeds × folds × explainers, from one YAML file."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from xaigate.config.files import find, read_mapping
from xaigate.config.methods import default_options
from xaigate.config.settings import BLOCKS, KEYS, METHODS, Settings, load_settings
from xaigate.config.typed import below, flatten, typed
from xaigate.errors import require, unknown
from xaigate.plugins import source_files

ARM_AXES = {"model": "models", "aug": "augs", "explainer": "explainers"}
AXES = ("model", "aug", "seed", "fold", "explainer")
DEFAULT_PROFILE = "paper"
MOST_CELLS = 10_000
_LEAVES = KEYS | frozenset(ARM_AXES.values())
Arms = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class Study:
    name: str
    file: Path
    shared: dict[str, Any]
    arms: dict[str, Arms]  # by axis; an arm modifies the block that it is named after, or the one in its `use`
    seeds: tuple[int, ...]
    sanity_check: Literal["first", "all"]  # which replicates of an arm get it

    @property
    def axes(self) -> dict[str, list[Any]]:
        folds = typed(int, self.shared.get("train.folds", 1), "train.folds")
        values: dict[str, Any] = {**self.arms, "seed": self.seeds, "fold": range(folds)}
        return {axis: list(values[axis]) for axis in AXES}

    def settings(self, cell: Mapping[str, Any] | None = None) -> Settings:
        """Of a cell; an axis that it leaves out takes its first value."""
        first: dict[str, Any] = {axis: next(iter(values), 0) for axis, values in self.axes.items()}
        cell = first | dict(cell or {})
        overrides = {"tracking.experiment": self.name, "tracking.name": self.name} | self.shared
        overrides |= {"seed": cell["seed"], "train.fold": cell["fold"]}
        for axis, arms in self.arms.items():
            options = dict(arms[cell[axis]])
            overrides[axis] = options.pop("use", cell[axis])
            overrides |= {f"{axis}.{key}": value for key, value in options.items()}
        if self.sanity_check == "first" and (cell["seed"], cell["fold"]) != (self.seeds[0], 0):
            overrides["sanity.images"] = 0
        settings = load_settings(overrides)
        if cell["explainer"] != "lime" and "lime" in self.arms["explainer"]:
            settings = replace(settings, lime=self.settings({**cell, "explainer": "lime"}).lime)
        return replace(
            settings,
            model_name=cell["model"],
            aug=replace(settings.aug, name=cell["aug"]),
            explainer=replace(settings.explainer, name=cell["explainer"]),
        )

    @cached_property
    def autoencoded(self) -> list[str]:
        """The explainers for which the study trains an autoencoder: those that need one and name none."""
        methods = {name: self.settings({"explainer": name}).explainer for name in self.arms["explainer"]}
        return [name for name, found in methods.items() if found.uses_autoencoder and not found.options["autoencoder"]]

    @property
    def plugin_files(self) -> list[Path]:
        """The user's own source files that any arm runs."""
        arms = (self.settings({axis: arm}) for axis, names in self.arms.items() for arm in names)
        return source_files({path for settings in arms for path in settings.import_paths})

    def arm_name(self, cell: Mapping[str, Any]) -> str:
        """A model × augmentation, named by what varies."""
        varying = [axis for axis in ("model", "aug") if len(self.arms[axis]) > 1] or ["aug"]
        return " + ".join(cell[axis] for axis in varying)


def load_study(name: str, overrides: Mapping[str, Any]) -> Study:
    file = find("pipelines", name, "study")
    content, overrides = read_mapping(file), dict(overrides)
    profiles = {DEFAULT_PROFILE: {}} | typed(dict[str, dict[str, Any]], content.pop("profiles", {}), "profiles")
    profile = str(overrides.pop("profile", DEFAULT_PROFILE))
    if profile not in profiles:
        raise unknown("profile", profile, profiles)
    shared: dict[str, Any] = {}
    arms: dict[str, Arms] = {axis: {BLOCKS[axis]: {}} for axis in ARM_AXES}
    for layer in (flatten(content, _LEAVES), flatten(profiles[profile], _LEAVES), overrides):
        for axis in ARM_AXES:
            arms[axis] = _lay_over(arms[axis], axis, layer)
        if "seed" in layer:
            layer["seeds"] = [layer.pop("seed")]
        shared |= {key: v for key, v in layer.items() if key.partition(".")[0] not in (*ARM_AXES, *ARM_AXES.values())}
    require("train.fold" not in shared, "A study runs every fold; train.fold is for `xaigate train`.")
    seeds = typed(tuple[int, ...], shared.pop("seeds", [0]), "seeds")
    require(0 < len(seeds) == len(set(seeds)), "seeds must list one or more different numbers, such as [0,1,2].")
    sanity_check = typed(Literal["first", "all"], shared.pop("sanity.replicates", "first"), "sanity.replicates")
    study = Study(file.stem, file, shared, arms, seeds, sanity_check)
    for axis, names in arms.items():
        for arm in names:
            study.settings({axis: arm})
    cells = len(seeds) * len(study.axes["fold"]) * len(arms["model"]) * len(arms["aug"]) * len(arms["explainer"])
    require(cells <= MOST_CELLS, f"The study has {cells:,} cells; the limit is {MOST_CELLS:,}.")
    return study


def _lay_over(arms: Arms, axis: str, layer: Mapping[str, Any]) -> Arms:
    """`augs` sets the arms, `aug` picks one, `aug.p` changes every arm that has a p, and `augs.NAME.p` one arm."""
    plural = ARM_AXES[axis]
    chosen = [layer[axis]] if axis in layer else layer.get(plural, arms)
    if isinstance(chosen, dict):
        arms = {str(name): dict(typed(dict[str, Any], options or {}, plural)) for name, options in chosen.items()}
    else:
        arms = {name: dict(arms.get(name, {})) for name in typed(list[str], chosen, plural)}
    require(arms, f"{plural} must name at least one.")
    for name in arms:
        require(
            re.fullmatch(r"\w[\w.-]*", name),
            f"{plural}: {name!r} will name a folder, so it may hold only letters, digits and _ . -",
        )
    for key, value in below(layer, axis).items():
        takers = [n for n, o in arms.items() if axis not in METHODS or key in default_options(axis, o.get("use", n))]
        for name in takers or arms:  # with no taker, loading the arm names the fault
            arms[name][key] = value
    for key, value in below(layer, plural).items():
        name, _, option = key.rpartition(".")
        if name not in arms:
            raise unknown(f"arm in {plural}.{key}:", name, arms)
        arms[name][option] = value
    return arms
