"""Train medical image classifiers and show that they are right for the right reasons."""

import importlib
import os
from typing import TYPE_CHECKING, Any

# These libraries read their switch on import, so it is set before any of them loads.
for _switch in ("ORT_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY", "DVC_NO_ANALYTICS"):
    os.environ.setdefault(_switch, "1")
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("GX_ANALYTICS_ENABLED", "false")

__version__ = "0.1.0"
