"""Deciding how deep the tables pay for a job, and filling them."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import onnx

from xaigate.scoring.early.layers import PADDING, Layer
from xaigate.scoring.early.patterns import MOST_IN_REACH, Patterns, reach_of, reach_of_pixels
from xaigate.scoring.early.row_program import RowProgram
from xaigate.scoring.perturbations import Perturbations

# Costs are in floating-point operations, so that the plan depends on the job alone and never on a clock.
FLOPS_TO_WRITE_A_FLOAT = 100
LEAST_SAVING = 3e10
LARGEST_SHARE = 0.4  # of a layer's positions over all perturbations that may differ; deeper layers only get worse
MOST_REGIONS, MOST_TABLE_FLOATS = 512, 80_000_000
FLOATS_AT_ONCE = 500_000
InParallel = Callable[[Callable[[int], None], Sequence[int]], None]


@dataclass(frozen=True)
class Table:
    patterns: Patterns
    values: np.ndarray  # (rows + 1)×channels

    def features(self, samples: slice, side: int) -> np.ndarray:
        """N×side×side×channels of these perturbations."""
        rows = self.patterns.rows(np.arange(side**2), np.arange(samples.start, samples.stop)[:, None])
        return self.values.take(rows.reshape(-1, side, side), axis=0)


class EarlyLayers:
    def __init__(self, layers: Sequence[Layer], weights: Mapping[str, onnx.TensorProto]) -> None:
        self._layers = layers
        readers = Counter(earlier for layer in self._layers for earlier in set(layer.inputs))
        # A table is for what would otherwise be computed more than once, or is read beyond its edge.
        self._tabled = {layers[0], *(layer for layer, count in readers.items() if count > 1)}
        self._tabled |= {layer.inputs[0] for layer in self._layers if _rereads(layer)}
        self._program = cache(partial(RowProgram, tabled=self._tabled, weights=weights))

    def plan(self, job: Perturbations) -> dict[Layer, Patterns]:
        """The tables that save most, ending with the one that the rest of the graph reads. Empty if none pay."""
        count, regions = job.keep.shape
        image, *layers = self._layers
        if regions > MOST_REGIONS or count * sum(layer.flops * layer.side**2 for layer in layers) < LEAST_SAVING:
            return {}
        keep, reaches = job.keep.T.astype(np.float64), {image: reach_of_pixels(job.regions, regions)}
        known: dict[bytes, Patterns] = {}
        tables, best = {image: Patterns(reaches[image], keep)}, {}
        saving, most_saving = 0.0, LEAST_SAVING
        for layer in layers:
            reach = reaches[layer] = reach_of(layer, reaches)
            saving += count * layer.side**2 * layer.flops
            if not (layer in self._tabled or (layer.is_cut and saving > most_saving)):
                continue
            if np.bitwise_count(reach).sum(axis=1).max() > MOST_IN_REACH:
                break
            if (key := reach.tobytes()) not in known:
                known[key] = Patterns(reach, keep)
            patterns, program = known[key], self._program(layer)
            if patterns.count > LARGEST_SHARE * count * layer.side**2:
                break
            fits = patterns.count * layer.channels <= MOST_TABLE_FLOATS
            with_table = saving - patterns.count * (program.flops + FLOPS_TO_WRITE_A_FLOAT * program.floats)
            with_lookups = with_table - FLOPS_TO_WRITE_A_FLOAT * count * layer.side**2 * layer.channels
            if fits and layer.is_cut and with_lookups > most_saving:
                best, most_saving = tables | {layer: patterns}, with_lookups
            if layer in self._tabled:
                if not fits:
                    break
                tables[layer], saving = patterns, with_table
        return best

    def fill(self, job: Perturbations, plan: dict[Layer, Patterns], in_parallel: InParallel) -> Table:
        """The plan's last table."""
        image, *layers = plan
        tables = {image: _pixels(job, plan[image])}
        last_reader = {table: layer for layer in layers for table, _ in self._program(layer).lookups}
        for layer in layers:
            tables[layer] = _filled(layer, plan[layer], self._program(layer), tables, in_parallel)
            tables = {name: table for name, table in tables.items() if last_reader.get(name) is not layer}
        return tables[layers[-1]]


def _rereads(layer: Layer) -> bool:
    window = layer.window
    return window is not None and (window.min() == PADDING or np.bincount(window.ravel()).max() > 1)


def _pixels(job: Perturbations, patterns: Patterns) -> Table:
    positions, samples = patterns.examples(0, patterns.count)
    image, fill, regions = (
        planes.reshape(len(planes), -1).T[positions] for planes in (job.image, job.fill, job.regions)
    )
    values = np.where(job.keep[samples[:, None], regions], image, fill)
    return Table(patterns, np.vstack([values, np.zeros(3)], dtype=np.float32))


def _filled(
    layer: Layer, patterns: Patterns, program: RowProgram, tables: dict[Layer, Table], in_parallel: InParallel
) -> Table:
    values = np.zeros((patterns.count + 1, layer.channels), np.float32)
    sources, at_once = [tables[table].values for table, _ in program.lookups], FLOATS_AT_ONCE // program.floats + 1

    def fill(start: int) -> None:
        stop = min(start + at_once, patterns.count)
        positions, samples = patterns.examples(start, stop)
        rows = []
        for table, through in program.lookups:
            read = positions
            for windowed in through:
                read = windowed.window[read]  # type: ignore[index]
            rows.append(tables[table].patterns.rows(read.reshape(len(samples), -1), samples[:, None]).ravel())
        values[start:stop] = program(sources, rows)

    in_parallel(fill, range(0, patterns.count, at_once))
    return Table(patterns, values)
