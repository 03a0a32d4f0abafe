"""The questionnaire's API. It is a site of its own, with no route to a case, a prediction or another step."""

from typing import Annotated

from fastapi import APIRouter, FastAPI, Header, Request
from fastapi.responses import JSONResponse
from pydantic import BaseModel

from xaigate.viewer.address import Address
from xaigate.viewer.readers.questionnaire import GROUPS, Answer, Enrolment, Standing, standing
from xaigate.viewer.readers.store import NoSuchReader, OutOfTurn, Store
from xaigate.viewer.site import build_site

Key = Annotated[str, Header(alias="X-Reader", description="The key that enrolling gave.")]


class Invitation(BaseModel):
    consent: str
    questions: int
    groups: dict[str, tuple[str, ...]]


class Enrolled(BaseModel):
    key: str


def readers_site(store: Store, address: Address, token: str | None) -> FastAPI:
    api, questionnaire = APIRouter(), store.questionnaire

    @api.get("/study")
    def study() -> Invitation:
        """What a reader is asked to agree to."""
        return Invitation(consent=questionnaire.consent, questions=len(questionnaire.questions), groups=GROUPS)

    @api.post("/readers", status_code=201)
    def enrol(enrolment: Enrolment) -> Enrolled:
        """Consent and begin. Nothing is stored before this."""
        return Enrolled(key=store.enrol(enrolment))

    @api.get("/reader", response_model_exclude_none=True)
    def reader(key: Key) -> Standing:
        """The reader's next step, or the debrief."""
        return standing(questionnaire, *store.progress(key))

    @api.put("/reader/answer", response_model_exclude_none=True)
    def answer(key: Key, given: Answer) -> Standing:
        """Answer the next step, and get the one after it. Any other step is refused with 409."""
        store.record(key, given)
        return reader(key)

    @api.delete("/reader", status_code=204)
    def withdraw(key: Key) -> None:
        """Erase the reader and their answers."""
        store.withdraw(key)

    app = build_site("xaigate reader study", "readers.html", api, address, token)

    @app.exception_handler(NoSuchReader)
    def no_such_reader(_: Request, __: NoSuchReader) -> JSONResponse:
        return JSONResponse({"detail": "No reader of this study has that code."}, 404)

    @app.exception_handler(OutOfTurn)
    def out_of_turn(_: Request, __: OutOfTurn) -> JSONResponse:
        return JSONResponse({"detail": "Only the next step can be answered, and answers cannot be changed."}, 409)

    return app
