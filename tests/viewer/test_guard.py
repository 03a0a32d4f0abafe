"""Requests go straight to the app in this process: the names in their headers are never looked up or contacted."""

import re

import pytest
from fastapi import APIRouter, HTTPException

from tests.viewer.serving import client_of
from xaigate.errors import BadInput
from xaigate.viewer import guard
from xaigate.viewer.address import TOKEN_VARIABLE, Address
from xaigate.viewer.site import STATIC, build_site

TOKEN = "a-token-for-this-test"
EVERYWHERE = Address("0.0.0.0")


def guarded(address=None):
    address, api = address or Address(), APIRouter()
    api.api_route("/ping", methods=["GET", "POST"], operation_id="ping", include_in_schema=False)(lambda: "pong")
    return client_of(build_site("Test", "viewer.html", api, address, address.token(TOKEN)))


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:8765", "127.0.0.1:9000", "[::1]:8765"])
def test_loopback_names_need_no_token(host):
    assert guarded().get("/api/ping", headers={"Host": host, "Origin": f"http://{host}"}).json() == "pong"


@pytest.mark.parametrize(
    "host", ["other.test", "localhost.other.test", "other.test@localhost", "192.0.2.1", "", "[::1"]
)
def test_other_host_names_are_refused(host):
    assert {guarded().get(path, headers={"Host": host}).status_code for path in ("/", "/api/ping")} == {400}


@pytest.mark.parametrize("origin", ["http://other.test", "null", "http://localhost:1", "http://localhost.other.test"])
def test_other_origins_are_refused(origin):
    assert guarded().post("/api/ping", headers={"Origin": origin}).status_code == 403


def test_another_site_may_link_to_the_page_but_not_load_the_api():
    linked = {"Sec-Fetch-Site": "cross-site"}
    assert [guarded().get(path, headers=linked).status_code for path in ("/", "/api/ping")] == [200, 403]


@pytest.mark.parametrize("address", [EVERYWHERE, Address("::"), Address("192.0.2.1"), Address(names=("proxy.test",))])
def test_any_other_address_needs_the_token(address):
    client = guarded(address)
    for headers in ({}, {"Authorization": f"Bearer {TOKEN}x"}, {"Authorization": "Bearer é".encode()}):
        for path in ("/api/ping", "/api/openapi.json", f"/api/ping?token={TOKEN}", "/static"):
            assert client.get(path, headers=headers).status_code == 401
    assert client.get("/api/ping", headers={"Authorization": f"Bearer {TOKEN}"}).json() == "pong"
    assert client.get("/").status_code == 200 and address.link(1, TOKEN).endswith(f":1/#token={TOKEN}")


def test_beyond_loopback_numbers_and_allowed_names_are_answered():
    client = guarded(Address("0.0.0.0", names=("Proxy.test",)))
    statuses = [client.get("/", headers={"Host": host}).status_code for host in ("192.0.2.1", "proxy.test", "b.test")]
    assert statuses == [200, 200, 400]


def test_a_token_of_ones_own_holds_on_loopback_too_and_must_be_long(monkeypatch):
    monkeypatch.setenv(TOKEN_VARIABLE, "x" * 16)
    assert guarded().get("/api/ping").status_code == 401
    assert guarded().get("/api/ping", headers={"Authorization": "Bearer " + "x" * 16}).status_code == 200
    monkeypatch.setenv(TOKEN_VARIABLE, "secret")
    with pytest.raises(BadInput, match="16"):
        Address()


def test_a_client_that_guesses_is_stopped_even_when_it_guesses_right(monkeypatch):
    monkeypatch.setattr(guard, "REFILL", 0)
    with guarded(EVERYWHERE) as client:
        statuses = [client.get("/api/ping").status_code for _ in range(41)]
        right = client.get("/api/ping", headers={"Authorization": f"Bearer {TOKEN}"})
    assert statuses == [401] * 40 + [429] and right.status_code == 429 and right.headers["Retry-After"]


def test_allowances_are_for_each_client_and_refill():
    now = [0.0]
    allowances = guard.Allowances(lambda: now[0])
    allowances.spend("a", guard.ALLOWANCE)
    allowances.spend("b", 1)
    with pytest.raises(HTTPException):
        allowances.spend("a", 1)
    now[0] = 1.0
    allowances.spend("a", 1)


@pytest.mark.parametrize(("path", "host"), [("/", "localhost"), ("/api/ping", "localhost"), ("/", "other.test")])
def test_every_answer_carries_the_policy(path, host):
    headers = guarded().get(path, headers={"Host": host}).headers
    policy = headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy and headers["Cache-Control"] == "no-store"


def test_only_the_pages_own_files_are_served_and_they_name_no_other_site():
    client = guarded()
    assert {client.get(path).status_code for path in ("/docs", "/redoc", "/static/%2e%2e/site.py")} == {404}
    for file in STATIC.iterdir():
        assert not re.search(r"https?://(?!www\.w3\.org/2000/svg)", file.read_text(encoding="utf-8")), file
