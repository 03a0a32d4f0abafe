"""How often each organ detector fails on Br35H, and whether its mask holds the outlined tumour.

python benchmarks/organ_masks.py DIR [--size 224]
"""

import argparse

import pandas as pd

from xaigate.config.settings import load_settings
from xaigate.data.store import PreparedSet
from xaigate.explainers.organ import DETECTORS, mask_fault, organ_mask
from xaigate.steps.prepare import prepare

HELD = 0.95  # of the outlined tumour


def measure(data: PreparedSet) -> pd.DataFrame:
    rows = []
    for row in range(len(data)):
        image, lesion = data.image(row), data.lesion(row)
        for detector in DETECTORS:
            mask = organ_mask(image, detector)
            fault = mask_fault(image, mask)
            rows.append(
                {
                    "detector": detector,
                    **{name: fault == name for name in ("blank", "hollow", "full")},
                    "any fault": fault is not None,
                    "holds the tumour": None if lesion is None else float(mask[lesion].mean() >= HELD),
                }
            )
    return pd.DataFrame(rows).groupby("detector", sort=False).mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("root", metavar="DIR", help="the folder of the Br35H download")
    parser.add_argument("--size", type=int, default=224)
    arguments = parser.parse_args()
    settings = load_settings({"data": "br35h", "data.root": arguments.root, "data.size": arguments.size})
    data = prepare(settings.data, settings.workspace, settings.expectations)
    print(f"{len(data):,} images at {arguments.size} px, {data.manifest['has_lesion'].sum():,} with an outline")
    print(measure(data).to_string(float_format="{:.1%}".format))


if __name__ == "__main__":
    main()
