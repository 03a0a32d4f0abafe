"""One SQLite file holds a questionnaire and its answers, so it can be served and analysed without the model."""

import hashlib
import os
import secrets
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Self

import pandas as pd

from xaigate.errors import BadInput, ServiceFailed, require
from xaigate.viewer.readers.questionnaire import ITEMS, Answer, Enrolment, Questionnaire, place

FORMAT_VERSION = 1  # kept as SQLite's user_version
APPLICATION_ID = int.from_bytes(b"XAIr")
MOST_READERS = 100_000
NOW = "(strftime('%Y-%m-%dT%H:%M:%SZ', 'now'))"
SCHEMA = f"""
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE study (questionnaire TEXT NOT NULL, token TEXT NOT NULL);
CREATE TABLE readers (
    reader INTEGER PRIMARY KEY AUTOINCREMENT,
    key_digest TEXT NOT NULL UNIQUE,
    consented TEXT NOT NULL DEFAULT {NOW},
    scripted INTEGER NOT NULL,
    age TEXT, education TEXT, field TEXT
);
CREATE TABLE answers (
    reader INTEGER NOT NULL REFERENCES readers ON DELETE CASCADE,
    question INTEGER NOT NULL,
    step INTEGER NOT NULL,
    answered TEXT NOT NULL DEFAULT {NOW},
    choice TEXT, confidence INTEGER, exemplars INTEGER, counter_exemplars INTEGER, trust INTEGER,
    PRIMARY KEY (reader, question, step)
);
"""


class NoSuchReader(Exception):
    pass


class OutOfTurn(Exception):
    pass


class Store:
    def __init__(self, path: Path) -> None:
        require(path.is_file(), f"There is no reader study {path}. Make one with: xaigate view --readers {path}")
        self._path = path
        with self._connected() as database:
            marks = [database.execute(f"PRAGMA {mark}").fetchone()[0] for mark in ("application_id", "user_version")]
            require(marks[0] == APPLICATION_ID, f"{path} is not a reader study's file.")
            require(
                marks[1] <= FORMAT_VERSION,
                f"{path} has format {marks[1]}; this xaigate reads up to {FORMAT_VERSION}. Upgrade xaigate.",
            )
            # The token is kept so that readers' links outlive a restart.
            stored, self.token = database.execute("SELECT questionnaire, token FROM study").fetchone()
        self.questionnaire = Questionnaire.model_validate_json(stored)

    @classmethod
    def create(cls, path: Path, questionnaire: Questionnaire) -> Self:
        """The file is whole or absent, and readable by its owner alone."""
        handle, unfinished = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}")
        os.close(handle)
        try:
            with closing(sqlite3.connect(unfinished)) as database, database:
                database.executescript(SCHEMA)
                study = questionnaire.model_dump_json(), secrets.token_urlsafe(24)
                database.execute("INSERT INTO study VALUES (?, ?)", study)
            require(not path.exists(), f"{path} was made by another command meanwhile, and is left as it is.")
            Path(unfinished).replace(path)
        finally:
            Path(unfinished).unlink(missing_ok=True)
        return cls(path)

    def enrol(self, enrolment: Enrolment) -> str:
        """The reader's key. Only its digest is stored."""
        key = secrets.token_hex(16)
        with self._connected(writing=True) as database:
            (readers,) = database.execute("SELECT count(*) FROM readers").fetchone()
            require(readers < MOST_READERS, f"The study is full, with {MOST_READERS:,} readers.")
            database.execute(
                "INSERT INTO readers (key_digest, scripted, age, education, field) VALUES (?, ?, ?, ?, ?)",
                (_digest(key), enrolment.scripted, enrolment.age, enrolment.education, enrolment.field),
            )
        return key

    def progress(self, key: str) -> tuple[int, bool]:
        """How many steps the reader has answered, and whether they are scripted."""
        with self._connected() as database:
            _, answered, scripted = _reader(database, key)
        return answered, bool(scripted)

    def record(self, key: str, answer: Answer) -> None:
        """Only the next step can be answered, and only once."""
        with self._connected(writing=True) as database:
            reader, answered, _ = _reader(database, key)
            if answered == self.questionnaire.steps or (answer.question, answer.step) != place(answered):
                raise OutOfTurn
            given, needed = answer.model_dump(exclude_none=True), ITEMS[answer.step]
            require(given.keys() == {"question", "step", *needed}, f"Step {answer.step} takes {', '.join(needed)}.")
            options = [option.name for option in self.questionnaire.questions[answer.question - 1].puzzle.options]
            require(answer.choice in (None, *options), "The choice must be the name of one of the two options.")
            database.execute(
                "INSERT INTO answers (reader, question, step, choice, confidence, exemplars, counter_exemplars, trust) "
                "VALUES (:reader, :question, :step, :choice, :confidence, :exemplars, :counter_exemplars, :trust)",
                answer.model_dump() | {"reader": reader},
            )

    def withdraw(self, key: str) -> None:
        with self._connected(writing=True) as database:
            database.execute("DELETE FROM readers WHERE reader = ?", (_reader(database, key)[0],))

    def tables(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Readers and answers, as they were at one moment."""
        with self._connected() as database:
            readers = pd.read_sql("SELECT reader, scripted, age, education, field FROM readers", database)
            return readers, pd.read_sql("SELECT * FROM answers", database)

    @contextmanager
    def _connected(self, writing: bool = False) -> Iterator[sqlite3.Connection]:
        """One transaction. Mode rw keeps SQLite from making an empty file in place of one that was moved."""
        try:
            uri = f"{self._path.resolve().as_uri()}?mode=rw"
            with closing(sqlite3.connect(uri, uri=True, timeout=30, isolation_level=None)) as database, database:
                database.executescript("PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON")
                database.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
                yield database
        except sqlite3.OperationalError as error:
            raise ServiceFailed(f"The study's file cannot be used just now: {error}.") from error
        except sqlite3.DatabaseError as error:
            raise BadInput(f"The file is not a reader study's, or is damaged: {error}.") from error


def _reader(database: sqlite3.Connection, key: str) -> tuple[int, int, int]:
    found = database.execute(
        "SELECT reader, (SELECT count(*) FROM answers WHERE answers.reader = readers.reader), scripted "
        "FROM readers WHERE key_digest = ?",
        (_digest(key),),
    ).fetchone()
    if found is None:
        raise NoSuchReader
    return found


def _digest(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()
