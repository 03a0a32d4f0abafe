"""A set and a bundle with a crop, an autoencoder and a reader study."""

import sqlite3
from contextlib import closing

import pytest

from tests.formats import readings
from tests.formats.test_newer import REFUSAL, assert_refused, make_newer
from xaigate import Autoencoder, BadInput
from xaigate.data.store import PreparedSet


def test_each_opens_with_the_same_values(later, project):
    assert (later["prepared"]["preprocessing"]["resize"], len(later["readers"][2]["step"])) == (32, 23)
    readings.assert_holds(readings.plain(readings.later_formats(project, PreparedSet("prepared"))), later)


def test_a_newer_autoencoder_is_refused(later, cli):
    with pytest.raises(BadInput, match=REFUSAL):
        Autoencoder.load(make_newer("autoencoder/autoencoder.json"))
    assert_refused(
        cli("explain", "bundle", "data.prepared=prepared", "explainer=abele", "explainer.autoencoder=autoencoder")
    )


def test_a_newer_reader_study_is_refused(later, cli):
    with closing(sqlite3.connect("readers.db")) as study:
        study.execute("PRAGMA user_version = 99")
    assert_refused(cli("readers", "readers.db", "--scripted"))
