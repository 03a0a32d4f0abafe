import shutil
import signal

import pytest

from tests.faults.studies import KillAtNextWrite, Signal, finished_folders, record, results, run, statuses

pytestmark = pytest.mark.slow


def test_a_study_killed_at_every_write_in_turn_ends_as_an_undisturbed_one(fresh, undisturbed, tmp_path):
    (seen := tmp_path / "seen").touch()
    kept, said = {}, ""
    while (attempt := run(fresh, faults=[KillAtNextWrite(seen)])).code == -signal.SIGKILL:
        assert kept.items() <= finished_folders(fresh).items()
        kept, said = finished_folders(fresh), said + attempt.said
    assert attempt.code == 0, attempt.said

    places = "create_if_missing save produce log_bundle register _log_scores set_alias remember close_abandoned"
    assert [place for place in places.split() if f"'{place}'" not in seen.read_text()] == []
    assert (said.count("Epoch 1/1"), said.count("Resuming after epoch 1")) == (1, 1)
    assert results(fresh) == results(undisturbed)
    assert record(fresh) == record(undisturbed)
    assert set(statuses(fresh)) == {"FINISHED", "KILLED"}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["Ctrl-C", "SIGTERM"])
def test_a_study_that_is_asked_to_stop_clears_up_itself(fresh, undisturbed, number):
    shutil.copytree(undisturbed / "outputs", fresh / "outputs", ignore=shutil.ignore_patterns("evaluate"))
    for event, inside in (("shutil.copyfile", "log_bundle"), ("os.rename", "evaluate"), ("INSERT", "_log_scores")):
        stopped = run(fresh, faults=[Signal(number, event, inside)])
        assert (stopped.code, "Traceback" in stopped.said) == (128 + number, False), stopped.said
        assert "RUNNING" not in statuses(fresh)
        assert not list(fresh.rglob("*.partial"))
    assert run(fresh).code == 0
    assert statuses(fresh) == ["FINISHED"] * 3 + ["KILLED"] * 2
    assert record(fresh) == record(undisturbed)


def test_a_kill_while_scores_join_a_run_of_maps_leaves_no_half_scored_run(undisturbed, tmp_path):
    project = shutil.copytree(undisturbed, tmp_path / "copy")
    words = ("models:/tiny/1", "explainer=centre", "evaluate.images=2", "sanity.images=0")
    assert run(project, "explain", *words).code == 0
    killed = run(project, "evaluate", *words, faults=[Signal(signal.SIGKILL, "INSERT", "_log_scores")])
    assert killed.code == -signal.SIGKILL, killed.said
    assert run(project, "evaluate", *words, "sanity.samples=99").code == 0
    assert statuses(project) == ["FINISHED"] * 4 + ["KILLED"]


def test_a_killed_dvc_stage_leaves_its_output_whole_or_absent(undisturbed, tmp_path):
    project = shutil.copytree(undisturbed, tmp_path / "copy")
    for words in (("dvc", "tiny.yaml"), ("stage", "plan", "tiny.yaml"), ("stage", "prepare")):
        assert run(project, *words).code == 0
    output = project / "outputs/dvc/prepare"
    whole = sorted(output.iterdir())
    for event in ("os.remove", "os.chmod"):  # in removing the old output; after the first file of the new one
        killed = run(project, "stage", "prepare", faults=[Signal(signal.SIGKILL, event, "copy_whole")])
        assert (killed.code, output.exists()) == (-signal.SIGKILL, False)
    assert run(project, "stage", "prepare").code == 0
    assert sorted(output.iterdir()) == whole
