import subprocess


def test_a_new_projects_workflow_is_valid(cli, project):
    assert cli("init", "a project").code == 0
    linted = subprocess.run(["actionlint"], cwd=project / "a project", capture_output=True, text=True)
    assert linted.returncode == 0, linted.stdout + linted.stderr
