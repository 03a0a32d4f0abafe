"""The stages in which the sanity check destroys a model."""

import numpy as np

MIDDLE_STAGES = 4


def in_stages(groups: list[list[str]]) -> dict[str, list[str]]:
    """Groups of names, input first, as the stem, up to four blocks, and the head."""
    if len(groups) < 2:
        return {"head": groups[0]} if groups else {}
    stages = {"stem": groups[0]}
    for number, block in enumerate(np.array_split(np.arange(1, len(groups) - 1), MIDDLE_STAGES), 1):
        if len(block):
            stages[f"block{number}"] = [name for index in block for name in groups[index]]
    return stages | {"head": groups[-1]}


def stage_seed(seed: int, stage: int) -> int:
    return int(np.random.SeedSequence([seed, stage]).generate_state(1)[0])
