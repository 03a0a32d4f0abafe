"""The ledger on PostgreSQL behind an authenticated server, with real processes and real kills."""

import itertools
import signal

from tests.stack.promoters import processes, start_promoter, versions_of
from tests.stack.services import PATIENCE, wait_for

PROMOTERS = 8


def exit_codes(*promoters):
    wait_for(lambda: not any(promoter.is_alive() for promoter in promoters), "the promoters end")
    return [promoter.exitcode for promoter in promoters]


def assert_nothing_is_lost(model):
    entries = model.ledger.reconcile()
    assert sorted(model.story) == [("promote", number) for number in range(1, PROMOTERS + 1)]
    assert [entry.number for entry in entries] == list(range(1, PROMOTERS + 1))
    assert [entry.verdict["after"] for entry in entries] == [None, *range(1, PROMOTERS)]
    assert model.alias == entries[-1].version.number


def race(model, **options):
    start_line = processes.Barrier(PROMOTERS + 1, timeout=PATIENCE)
    promoters = [start_promoter(model.name, n + 1, start_line=start_line, **options) for n in range(PROMOTERS)]
    start_line.wait()
    return promoters, start_line


def test_eight_promoters_at_once(client, tmp_path):
    model = versions_of(client, "raced", PROMOTERS, tmp_path)
    promoters, _start_line = race(model)
    assert exit_codes(*promoters) == [0] * PROMOTERS
    assert model.alias == model.story[-1][1]  # with no help from a later command
    assert_nothing_is_lost(model)


def test_the_database_is_killed_under_eight_promoters(stack, client, tmp_path):
    model = versions_of(client, "blackout", PROMOTERS, tmp_path)
    promoters, _start_line = race(model, stubborn=True)
    committed = wait_for(model.ledger.entries, "the first promotion")
    stack.database.kill()
    stack.start_database()
    assert exit_codes(*promoters) == [0] * PROMOTERS
    assert model.ledger.entries()[: len(committed)] == committed
    assert_nothing_is_lost(model)


def test_a_promoter_is_killed_before_each_of_its_requests(client, tmp_path):
    model = versions_of(client, "killed", 2, tmp_path)
    model.promote(1)
    lagged = 0
    for request in itertools.count(1):
        before, wanted = model.story, 3 - model.alias
        (code,) = exit_codes(start_promoter(model.name, wanted, killed_at=request))
        lagged += model.alias != model.story[-1][1]
        champion = model.ledger.champion()
        assert model.story in (before, [*before, ("promote", wanted)])
        assert model.alias == champion.version.number == model.story[-1][1]
        if code != -signal.SIGKILL:
            break
    assert (code, model.alias) == (0, wanted)
    assert lagged
