"""Making a reader study's file, or taking up one that exists."""

from collections.abc import Collection
from pathlib import Path

from xaigate.config.settings import Settings
from xaigate.errors import require
from xaigate.progress import say
from xaigate.viewer.readers.settings import ReaderSettings
from xaigate.viewer.readers.store import Store


def open_study(
    path: Path, source: str | None, settings: Settings, own: ReaderSettings, given: Collection[str]
) -> Store:
    """`given` are the keys that the user typed. A questionnaire never changes, since its answers refer to it."""
    if not path.exists():
        from xaigate.viewer.readers.composing import compose
        from xaigate.viewer.workbench import open_workbench

        return Store.create(path, compose(open_workbench(source, settings, explainer_chosen=True), own))
    store = Store(path)
    stored = store.questionnaire
    agrees = {
        "readers.questions": own.questions == len(stored.questions),
        "readers.wrong": own.wrong == stored.wrong,
        "readers.names": own.names == stored.names,
        "readers.consent": own.consent_text() == stored.consent,
    }
    differing = [key for key, same in agrees.items() if key in given and not same]
    if source:
        from xaigate.steps.subject import open_subject

        differing += ["MODEL"] * (open_subject(source, settings).digest != stored.model)
    require(
        not differing,
        f"{path} holds a questionnaire with another {' and '.join(differing)}, and a questionnaire never changes. "
        f"Name a new file, or go on with: xaigate view --readers {path}",
    )
    say(f"Going on with the {len(stored.questions)} questions in {path}; settings do not change them.")
    return store
