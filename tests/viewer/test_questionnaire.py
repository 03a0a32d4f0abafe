"""Every answer here is scripted."""

import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest

from tests.viewer.discs import CLASSES, expected_probabilities
from tests.viewer.serving import client_of, pixels_of
from xaigate.errors import BadInput
from xaigate.viewer.address import Address
from xaigate.viewer.catalogue import Offer
from xaigate.viewer.readers.api import readers_site
from xaigate.viewer.readers.composing import compose
from xaigate.viewer.readers.questionnaire import standing
from xaigate.viewer.readers.settings import ReaderSettings
from xaigate.viewer.readers.store import FORMAT_VERSION, Store
from xaigate.viewer.workbench import NO_AUTOENCODER


@pytest.fixture
def path(tmp_path, questionnaire):
    Store.create(tmp_path / "study #1?.db", questionnaire)
    return tmp_path / "study #1?.db"


def served(path):
    return client_of(readers_site(Store(path), Address(), None))


def enrolled(client, **groups):
    return {"X-Reader": client.post("/api/readers", json={"consent": True, "scripted": True} | groups).json()["key"]}


def answer_to(step):
    ratings = {"exemplars": 1, "counter_exemplars": 2, "trust": 3} if step["step"] == 4 else {"confidence": 70}
    given = {"choice": step["options"][0]["name"]} if step["step"] == 1 else ratings
    return {"question": step["question"], "step": step["step"]} | given


def walk(client, reader, steps):
    """All that the reader is sent."""
    seen = [client.get("/api/reader", headers=reader).json()]
    for _ in range(steps):
        seen.append(client.put("/api/reader/answer", headers=reader, json=answer_to(seen[-1]["step"])).json())
    return seen


def class_of(picture):
    return CLASSES[expected_probabilities(pixels_of(picture)).argmax()]


def test_only_the_planted_case_is_wrong_and_no_image_comes_twice(questionnaire, bench):
    labels = bench.data.manifest.set_index("id")
    parts = [part for question in questionnaire.questions for part in (question.puzzle, question.advice)]
    assert labels.loc[[part.image for part in parts], "group"].nunique() == 6
    assert all(tuple(labels.loc[part.image, ["label", "split"]]) == (part.truth, "test") for part in parts)
    assert [q.advice.exemplars.name == q.advice.truth for q in questionnaire.questions] == [True, False, True]
    for question in questionnaire.questions:
        puzzle, advice = question.puzzle, question.advice
        assert advice.exemplars.name == advice.predicted == class_of(advice.picture)
        assert puzzle.truth in (names := [option.name for option in puzzle.options]) and names == sorted(set(names))
        shown = [*puzzle.options, advice.exemplars, advice.counter_exemplars]
        assert [len(examples.pictures) for examples in shown] == [2, 2, 4, 1]
        assert all(class_of(picture) == examples.name for examples in shown for picture in examples.pictures)


def test_a_model_without_mistakes_gets_a_wrong_case_from_its_second_choice(bench):
    right = [
        row
        for row in bench.order["test"]
        if bench.model.classify(bench.data.image(row)[None]) == bench.data.labels[row]
    ]
    flawless = replace(bench)
    vars(flawless)["order"] = {"test": right}
    made = compose(flawless, ReaderSettings(questions=1, wrong=1))
    advice = made.questions[0].advice
    assert advice.predicted == advice.truth != advice.exemplars.name == class_of(advice.exemplars.pictures[0])
    assert not standing(made, 4, True).debrief.wrong.real_mistake


def test_readers_can_be_shown_other_names_for_the_classes(bench):
    names = dict(zip(CLASSES, ("red", "green", "blue"), strict=True))
    puzzle = (made := compose(bench, ReaderSettings(questions=1, names=names))).questions[0].puzzle
    assert puzzle.truth == names[class_of(puzzle.picture)] and puzzle.truth in [each.name for each in puzzle.options]
    assert not any(name in made.model_dump_json(exclude={"names"}) for name in CLASSES)
    with pytest.raises(BadInput, match="its own name"):
        compose(bench, ReaderSettings(names={CLASSES[0]: CLASSES[1]}))


def test_without_an_autoencoder_it_says_how_to_get_one(bench):
    with pytest.raises(BadInput, match="xaigate autoencoder"):
        compose(replace(bench, offers={"abele": Offer("ABELE", None, NO_AUTOENCODER)}), ReaderSettings())


def test_too_few_images_are_refused(bench):
    few = replace(bench)
    vars(few)["order"] = {"test": bench.order["test"][:2]}
    with pytest.raises(BadInput, match=r"need 4 test images.*Lower readers\.questions"):
        compose(few, ReaderSettings(questions=2))


def test_what_a_reader_is_sent_does_not_depend_on_the_truth_or_on_later_steps(questionnaire):
    for answered in range(questionnaire.steps):
        other = questionnaire.model_copy(deep=True, update={"wrong": None, "model": ""})
        for number, question in enumerate(other.questions):
            puzzle, advice = question.puzzle, question.advice
            puzzle.truth = puzzle.image = advice.truth = advice.predicted = advice.image = "?"
            if answered < 4 * number:
                puzzle.picture, puzzle.options = "?", []
            if answered < 4 * number + 1:
                advice.picture = advice.exemplars.name = "?"
            if answered < 4 * number + 2:
                advice.overlay, advice.exemplars.pictures, advice.counter_exemplars = "?", [], None
        assert standing(other, answered, True) == standing(questionnaire, answered, True)


def test_the_study_has_no_route_to_cases_or_predictions(path, questionnaire):
    client, image = served(path), questionnaire.questions[0].puzzle.image
    routes = set(client.get("/api/openapi.json").json()["paths"])
    assert routes == {"/api/study", "/api/readers", "/api/reader", "/api/reader/answer"}
    assert client.get(f"/api/images/{image}").status_code == client.post("/api/uploads").status_code == 404
    assert set(client.get("/api/study").json()) == {"consent", "questions", "groups"}


def test_four_steps_a_question_and_then_the_debrief(path, questionnaire):
    client = served(path)
    *steps, last = walk(client, reader := enrolled(client), 12)
    assert [(s["step"]["question"], s["step"]["step"]) for s in steps] == [
        (q, s) for q in (1, 2, 3) for s in (1, 2, 3, 4)
    ]
    assert [examples["name"] for examples in steps[0]["overview"]] == sorted(CLASSES)
    assert "truth" not in json.dumps(steps) and "debrief" not in json.dumps(steps)
    wrong = last["debrief"]["wrong"]
    assert (wrong["question"], wrong["label"]) == (2, steps[5]["step"]["label"]) and wrong["truth"] != wrong["label"]
    beyond = {"question": 4, "step": 1, "choice": CLASSES[0]}
    assert client.put("/api/reader/answer", headers=reader, json=beyond).status_code == 409


@pytest.mark.parametrize(
    "body", [{}, {"consent": False}, {"consent": True, "field": "=cmd()"}, {"consent": True, "name": "x"}]
)
def test_nothing_is_stored_without_consent_or_outside_the_groups(path, body):
    assert served(path).post("/api/readers", json=body).status_code == 422
    assert Store(path).tables()[0].empty


def test_there_is_no_going_back_and_no_skipping(path):
    client = served(path)
    seen = walk(client, reader := enrolled(client), 2)
    for question, step, given, status in [
        (1, 1, {"choice": seen[0]["step"]["options"][1]["name"]}, 409),
        (1, 2, {"confidence": 5}, 409),
        (2, 3, {"confidence": 5}, 409),
        (1, 3, {}, 400),
        (1, 3, {"confidence": 5, "trust": 5}, 400),
        (1, 3, {"confidence": 101}, 422),
    ]:
        answer = client.put("/api/reader/answer", headers=reader, json={"question": question, "step": step} | given)
        assert answer.status_code == status
    assert client.get("/api/reader", headers=reader).json() == seen[-1]
    assert Store(path).tables()[1]["confidence"].dropna().tolist() == [70]
    stranger = {"question": 1, "step": 1, "choice": "neither"}
    assert client.put("/api/reader/answer", headers=enrolled(client), json=stranger).status_code == 400


def test_a_reader_goes_on_after_a_restart(path):
    client = served(path)
    seen = walk(client, reader := enrolled(client), 5)
    assert served(path).get("/api/reader", headers=reader).json() == seen[-1]
    assert reader["X-Reader"].encode() not in path.read_bytes() and path.stat().st_mode & 0o077 == 0
    assert client.get("/api/reader", headers={"X-Reader": "0" * 32}).status_code == 404


def test_readers_at_once_lose_nothing_and_a_doubled_answer_counts_once(path):
    with served(path) as client, ThreadPoolExecutor(8) as pool:
        assert all("debrief" in seen[-1] for seen in pool.map(lambda _: walk(client, enrolled(client), 12), range(8)))
        answer = answer_to(walk(client, reader := enrolled(client), 0)[0]["step"])
        replies = pool.map(lambda _: client.put("/api/reader/answer", headers=reader, json=answer), range(8))
        assert sorted(reply.status_code for reply in replies) == [200] + [409] * 7
    assert Store(path).tables()[1].groupby("reader").size().tolist() == [12] * 8 + [1]


def test_withdrawing_erases_one_reader_from_the_file(path):
    client = served(path)
    leaving, staying = enrolled(client, age="55 or over"), enrolled(client)
    for reader in (leaving, staying):
        walk(client, reader, 4)
    assert b"55 or over" in path.read_bytes()
    assert client.delete("/api/reader", headers=leaving).status_code == 204
    assert [len(table) for table in Store(path).tables()] == [1, 4] and b"55 or over" not in path.read_bytes()


def test_an_answer_that_cannot_be_stored_is_not_acknowledged(path):
    client = served(path)
    answer = answer_to(walk(client, reader := enrolled(client), 0)[0]["step"])
    moved = path.rename(path.with_name("elsewhere"))
    assert client.put("/api/reader/answer", headers=reader, json=answer).status_code == 503 and not path.exists()
    moved.rename(path)
    assert client.put("/api/reader/answer", headers=reader, json=answer).status_code == 200


def test_newer_and_foreign_files_are_refused_and_left_alone(path, tmp_path):
    for file, statement in (
        (path, f"PRAGMA user_version = {FORMAT_VERSION + 1}"),
        (tmp_path / "a.db", "CREATE TABLE a (b)"),
    ):
        with closing(sqlite3.connect(file)) as database:
            database.execute(statement)
    (tmp_path / "a.csv").write_text("reader,answer\n" * 20)
    for file, cause in (
        (path, "Upgrade"),
        (tmp_path / "a.db", "not a reader study"),
        (tmp_path / "a.csv", "not a reader study"),
    ):
        before = file.read_bytes()
        with pytest.raises(BadInput, match=cause):
            Store(file)
        assert file.read_bytes() == before
