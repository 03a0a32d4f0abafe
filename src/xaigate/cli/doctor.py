"""The command that checks an installation."""

from dataclasses import asdict

import typer

from xaigate.cli.arguments import Json, Words, settings_of
from xaigate.cli.output import show
from xaigate.errors import Refused, ServiceFailed

SERVICES = ("device", "provider", "store", "remote")  # a fault of one of these is a failed service


def doctor(words: Words = None, json: Json = False) -> None:
    """Check the device, ONNX Runtime, the MLflow store, the DVC remote and the disk, with a remedy for each fault."""
    settings = settings_of(words)
    from xaigate.doctor import computing, services
    from xaigate.doctor.findings import Finding

    findings = {}
    for check in (
        computing.installation,
        computing.device,
        computing.provider,
        services.store,
        services.remote,
        computing.workspace,
        computing.disk,
    ):
        try:
            findings[check.__name__] = check(settings)
        except Exception as error:  # a broken library must not hide the other findings
            cause = type(error).__name__ if check.__module__ == services.__name__ else repr(error)
            remedy = "Check the settings for it, then `pip check`; or install into a new environment."
            findings[check.__name__] = Finding("fault", f"The check itself failed: {cause}", remedy)
    faults = [name for name, finding in findings.items() if finding.status == "fault"]
    show(
        {"healthy": not faults, "checks": [{"name": name, **asdict(finding)} for name, finding in findings.items()]},
        json,
        *(
            f"{finding.status:8}{name:14}{finding.detail}"
            + (f"\n{'':22}Remedy: {finding.remedy}" if finding.remedy else "")
            for name, finding in findings.items()
        ),
    )
    if faults:
        raise typer.Exit((ServiceFailed if set(faults) & set(SERVICES) else Refused).exit_code)


COMMANDS = (doctor,)
