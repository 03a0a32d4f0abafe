"""The import step: an ONNX file or torch weights in; a registered bundle out."""

import tempfile
from dataclasses import asdict
from pathlib import Path

import numpy as np

from xaigate.config.settings import Settings
from xaigate.config.typed import flatten
from xaigate.errors import require
from xaigate.models.bundle import Bundle
from xaigate.models.importing.onnx_file import adapted_graph
from xaigate.models.importing.settings import ImportSettings
from xaigate.scoring.classifier import Classifier
from xaigate.steps.folders import files_digest
from xaigate.steps.subject import keep_bundle
from xaigate.tracking.registry import Version, log_bundle, register
from xaigate.tracking.runs import Tracker
from xaigate.tracking.settings import registry_name
from xaigate.tracking.store import recording

WEIGHTS_SUFFIXES = (".safetensors", ".pt", ".pth", ".bin", ".ckpt", ".tar")


def import_model(file: Path, described: ImportSettings, settings: Settings) -> tuple[Bundle, list[str]]:
    """The bundle, kept in the workspace under its digest, and what had to be assumed."""
    require(file.is_file(), f"There is no file {file}.")
    require(
        file.suffix.lower() in (".onnx", *WEIGHTS_SUFFIXES),
        f"xaigate imports .onnx files and torch weights ({', '.join(WEIGHTS_SUFFIXES)}), and {file.name} is neither. "
        "Export any other model to ONNX.",
    )
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "bundle")
        if file.suffix.lower() == ".onnx":
            graph, signature, assumed = adapted_graph(file, described)
            Bundle(folder, signature, None, None).write_graph(graph)
        else:
            from xaigate.models.importing.weights_file import adapted_network

            network, stock, signature, assumed = adapted_network(file, described)
            Bundle(folder, signature, stock, None).write(network)
        # Opened from the files just written, so that what is registered is known to load.
        model = Classifier.load(folder, device="cpu")
        if model.has_weights:
            shape = (3, model.size, model.size, 3)
            model.check_against_weights(np.random.default_rng(0).integers(0, 256, shape, dtype=np.uint8))
        return Bundle.open(keep_bundle(folder, settings)), assumed


@recording()
def record_import(
    tracker: Tracker, file: Path, described: ImportSettings, bundle: Bundle, assumed: list[str]
) -> Version:
    """Importing the same model again gives the same version."""
    marks = {"bundle": files_digest(bundle.files)}
    name = tracker.settings.name or registry_name(file.stem)
    run_id = tracker.find("import", marks)
    if run_id is None:
        with tracker.fill("import", f"imported {name}", marks) as run:
            given = {key: value for key, value in asdict(described).items() if value is not None}
            run.settings({"model": described.model or "onnx"} | flatten({"import": given}))
            run.tags({"xaigate.source_digest": files_digest([file]), "xaigate.assumed": " ".join(assumed) or "nothing"})
            log_bundle(run, bundle)
        run_id = run.id
    return register(tracker.client, name, run_id)
