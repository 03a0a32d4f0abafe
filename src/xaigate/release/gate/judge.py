"""Hold a model to a policy. All evidence is computed here from the model's and the set's bytes; no store is read."""

from collections.abc import Callable
from dataclasses import replace

from xaigate.data.store import PreparedSet
from xaigate.errors import BadInput, Refused
from xaigate.progress import say
from xaigate.release.gate import explanations, integrity, performance, shortcuts
from xaigate.release.gate.evidence import Evidence
from xaigate.release.gate.policy import Policy
from xaigate.release.gate.verdict import Check, Verdict
from xaigate.scoring.device import torch_device
from xaigate.steps.subject import Subject

# Every number rests on these two, and a model without usable outputs has nothing to explain.
BYTES = ("data_integrity", "onnx_parity")
RUNNING = (*BYTES, "outputs")


def judge(
    subject: Subject, data: PreparedSet, policy: Policy, *, champion: Subject | None = None, seed: int = 0
) -> Verdict:
    """`data` is the set as `data_for(subject)` gives it; only its validation split is judged."""
    torch_device(subject.settings.device)  # a missing GPU is bad input, not a fault of the model
    evidence = Evidence(subject, data, policy, seed)
    checks: list[Check] = []

    def undecided() -> bool:
        return not any(check.status == "fail" for check in checks)

    # Cheap ones first: after a failure, the dear ones draw no more images than their first.
    plan: list[tuple[str, tuple[str, ...], Callable[[], Check | list[Check]]]] = [
        ("data_integrity", (), lambda: integrity.data_integrity(evidence)),
        ("leakage", BYTES[:1], lambda: integrity.leakage(evidence)),
        ("held_out", BYTES[:1], lambda: integrity.held_out(evidence)),
        ("onnx_parity", BYTES[:1], lambda: integrity.onnx_parity(evidence)),
        ("outputs", BYTES, lambda: integrity.outputs(evidence)),
        ("accuracy", BYTES, lambda: performance.accuracy(evidence)),
        ("sensitivity", BYTES, lambda: performance.sensitivity(evidence)),
        ("organ_hidden", RUNNING, lambda: shortcuts.organ_hidden(evidence)),
        ("lesion_hidden", RUNNING, lambda: shortcuts.lesion_hidden(evidence)),
        ("localisation", RUNNING, lambda: explanations.localisation(evidence, undecided())),
        ("faithfulness", RUNNING, lambda: explanations.faithfulness(evidence, undecided())),
        ("sanity", RUNNING, lambda: explanations.sanity(evidence, undecided())),
    ]
    for name, needs, measure in plan:
        if skipped := _skipped(name, needs, checks, policy):
            checks.append(skipped)
            continue
        found = _probed(name, measure) if needs == RUNNING else measure()
        checks += found if isinstance(found, list) else [found]
    return compared(Verdict(tuple(checks), subject.digest, data.digest, policy.digest, seed, evidence), champion)


def compared(verdict: Verdict, champion: Subject | Check | None) -> Verdict:
    """The verdict against another champion, from the evidence at hand. A `Check` says why there is no comparing."""
    evidence = verdict.evidence
    assert evidence is not None
    own = [check for check in verdict.checks if check.name != "champion"]
    check = _skipped("champion", BYTES, own, evidence.policy) or (
        champion if isinstance(champion, Check) else performance.against_champion(evidence, champion)
    )
    return replace(verdict, checks=(*own, check))


def _probed(name: str, measure: Callable[[], Check | list[Check]]) -> Check | list[Check]:
    """An explainer may give up on a model, as on one that gives NaN for perturbed images. That is missing evidence."""
    say(f"Checking {name}.")
    try:
        return measure()
    except (BadInput, Refused) as fault:
        return Check(name, "inconclusive", detail=f"Not measured: {fault}")


def _skipped(name: str, needs: tuple[str, ...], checks: list[Check], policy: Policy) -> Check | None:
    if name in policy.waive:
        return Check(name, "waived", detail=f"Waived by the policy {policy.name}.")
    if broken := next((check.name for check in checks if check.name in needs and not check.holds), None):
        return Check(name, "inconclusive", detail=f"Not measured, as {broken} failed.")
    return None
