"""Time `prepare` on generated 299 px PNG files, beside a plain Pillow loop that only decodes and resizes them.

    python benchmarks/prepare.py [--counts 20000 200000] [--folder outputs/benchmarks/prepare]

The input is kept between runs, at about 45 kB an image. While a run lasts it needs 100 kB an image more.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

from xaigate.machine import cores

SIDE = 299
STORED_SIDE = 224
COPY_EVERY = 100
MOST_FOR_PEER = 50_000  # the loop is plainly linear, and slow
SUITE = Path(__file__).parents[1] / "conf" / "expectations" / "default.yaml"

PREPARE = """
import json, sys
from pathlib import Path
from xaigate.data.settings import DataSettings
from xaigate.steps.prepare import prepare

manifest = prepare(DataSettings(root=sys.argv[1]), Path(sys.argv[2]), Path(sys.argv[3])).manifest
print(json.dumps({"images": len(manifest), "groups": manifest["group"].nunique()}))
"""
PILLOW_LOOP = f"""
import sys
from pathlib import Path
from PIL import Image

with open(sys.argv[2], "wb") as store:
    for path in sorted(Path(sys.argv[1]).rglob("*.png")):
        store.write(Image.open(path).resize(({STORED_SIDE}, {STORED_SIDE}), Image.Resampling.BILINEAR).tobytes())
"""


def write_scan(index: int, root: Path, grain: np.ndarray) -> None:
    """A texture of its own under film grain. Every hundredth is a flipped, darker copy of the one before it."""
    is_copy = index % COPY_EVERY == COPY_EVERY - 1
    original = index - is_copy
    path = root / f"class_{original % 4}" / f"scan_{index:06}.png"
    if path.exists():
        return
    coarse = np.random.default_rng(original).integers(40, 200, (24, 24), np.uint8)
    pixels = np.asarray(Image.fromarray(coarse).resize((SIDE, SIDE), Image.Resampling.BILINEAR))
    if is_copy:
        pixels = (pixels[:, ::-1] * 0.8).astype(np.uint8)
    unfinished = path.with_name(f".{path.name}")
    Image.fromarray(pixels + np.roll(grain, index)).save(unfinished, compress_level=1)
    unfinished.rename(path)


def generate(count: int, root: Path) -> None:
    for label in range(4):
        (root / f"class_{label}").mkdir(parents=True, exist_ok=True)
    grain = np.random.default_rng(0).integers(0, 4, (SIDE, SIDE), np.uint8)
    with ThreadPoolExecutor(cores()) as pool:
        list(pool.map(lambda index: write_scan(index, root, grain), range(count)))


def measure(program: str, *arguments: Path) -> tuple[float, float, str]:
    """Seconds from the interpreter's start, peak resident gigabytes, and what it printed."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-c", program, *arguments], stdout=subprocess.PIPE, text=True)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        sys.exit("The measured program failed.")
    return seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9, process.communicate()[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--counts", type=int, nargs="+", default=[20_000, 200_000])
    parser.add_argument("--folder", type=Path, default=Path("outputs/benchmarks/prepare"))
    options = parser.parse_args()
    print("| Images | prepare | Peak memory | Unchanged | Planted copies joined | Pillow loop |")
    print("| --- | --- | --- | --- | --- | --- |")
    for count in options.counts:
        root, workspace = options.folder / f"input-{count}", options.folder / "workspace"
        generate(count, root)
        shutil.rmtree(workspace, ignore_errors=True)
        seconds, gigabytes, printed = measure(PREPARE, root, workspace, SUITE)
        unchanged, _, _ = measure(PREPARE, root, workspace, SUITE)
        shutil.rmtree(workspace / "prepare")
        peer = f"{measure(PILLOW_LOOP, root, workspace / 'pixels')[0]:.1f} s" if count <= MOST_FOR_PEER else ""
        shutil.rmtree(workspace)
        found = json.loads(printed)
        joined = f"{found['images'] - found['groups']:,} of {count // COPY_EVERY:,}"
        print(
            f"| {count:,} | {seconds:.1f} s | {gigabytes:.2f} GB | {unchanged:.1f} s | {joined} | {peer} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
