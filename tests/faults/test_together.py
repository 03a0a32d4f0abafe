import shutil

import pytest

from tests.faults.studies import Command, query, record, results, statuses

pytestmark = pytest.mark.slow


def test_studies_started_at_once_in_a_new_folder_share_the_work_and_record_it_once(fresh, undisturbed):
    shutil.copy(fresh / "tiny.yaml", fresh / "other.yaml")
    started = [Command(fresh, "run", study) for study in ("tiny.yaml", "tiny.yaml", "other.yaml")]
    ended = [command.wait() for command in started]
    said = "".join(command.said for command in ended)
    assert [command.code for command in ended] == [0, 0, 0], said
    assert said.count("Epoch 1/1") == 1
    assert statuses(fresh) == ["FINISHED"] * 6
    assert query(fresh, "SELECT name, version FROM model_versions ORDER BY 1") == [("other", 1), ("tiny", 1)]
    assert set(results(fresh)) == set(results(undisturbed))


def test_studies_that_have_only_the_recording_left_make_one_record(fresh, undisturbed):
    shutil.copytree(undisturbed / "outputs", fresh / "outputs")
    ended = [command.wait() for command in [Command(fresh) for _ in range(3)]]
    assert [command.code for command in ended] == [0, 0, 0], [command.said for command in ended]
    assert record(fresh) == record(undisturbed)
    assert statuses(fresh) == ["FINISHED"] * 3
