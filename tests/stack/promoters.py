"""Promoters as processes of their own. They are forked from one that has done the imports."""

import multiprocessing
import os
import signal
import time

from mlflow import MlflowClient

from tests.release.registered import Meddled, Registered
from xaigate.errors import ServiceFailed
from xaigate.release.ledger import ChampionChanged, Ledger
from xaigate.tracking.registry import Version

processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload([__name__])


def versions_of(client, name, count, folder):
    model = Registered(client, name, folder)
    for _ in range(count):
        model.add(source="s3://mlflow/unused")
    return model


def start_promoter(name, number, *, killed_at=None, start_line=None, stubborn=False):
    promoter = processes.Process(target=_promote, args=(name, number, killed_at, start_line, stubborn), daemon=True)
    promoter.start()
    return promoter


def _promote(name, number, killed_at, start_line, stubborn):
    """It notes in its entry which champion it saw. A `stubborn` one outlasts outages."""
    ledger = Ledger(Meddled(MlflowClient(), killed_at, lambda: os.kill(os.getpid(), signal.SIGKILL)), name)
    version, outage = Version(name, number, ""), False
    while True:
        try:
            champion = ledger.champion()
            if outage and any(entry.version == version for entry in ledger.entries()):
                return
            if start_line:
                start_line.wait()
                start_line = None
            seen = {"after": champion and champion.number, "padding": "x" * 12_000}
            ledger.promote(version, after=champion, verdict=seen, policy={}, bundle_digest="", data_digest="")
            return
        except ChampionChanged:
            continue
        except ServiceFailed:
            if not stubborn:
                raise
            outage = True
            time.sleep(1)
