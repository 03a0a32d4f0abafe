"""The API for looking at a model: cases and uploads, explanations, the brush and the latent map."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import asdict
from typing import Annotated

import numpy as np
from fastapi import APIRouter, FastAPI, HTTPException, Query, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import Field
from starlette.requests import ClientDisconnect

from xaigate.data.images import read_image
from xaigate.data.intensity import MAX_PIXELS
from xaigate.errors import require, unknown
from xaigate.viewer import answers
from xaigate.viewer.address import Address
from xaigate.viewer.brush import Brushing
from xaigate.viewer.guard import MOST_UPLOAD_BYTES
from xaigate.viewer.jobs import Job, Jobs
from xaigate.viewer.pictures import as_png, as_thumbnail, outline_of
from xaigate.viewer.shelf import Shelf
from xaigate.viewer.site import Asked, build_site
from xaigate.viewer.workbench import NO_DATA, Picture, Workbench

MOST_UPLOADS, UPLOAD_SECONDS, UPLOADS_AT_ONCE = 32, 1800, 2
SECONDS_BETWEEN_SWEEPS = 10
MOST_LISTED = 100
RAW_FILE = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}


class Explaining(Asked):
    explainer: Annotated[str | None, Field(description="A name from /api/model; by default its `explainer`.")] = None
    target: Annotated[str | None, Field(description="A class; by default the predicted one.")] = None


class Explorer:
    """Each public method is a route, and its docstring the route's description."""

    def __init__(self, bench: Workbench) -> None:
        self._bench, self._model = bench, bench.model
        self._uploads: Shelf[Picture] = Shelf(MOST_UPLOADS, UPLOAD_SECONDS)
        self._reading = asyncio.Semaphore(UPLOADS_AT_ONCE)
        self._jobs = Jobs()

    def model(self) -> answers.About:
        """The model, the explainers on offer, what is missing and the limits."""
        bench, signature = self._bench, self._model.signature
        lacks = {"cases": bench.data is None and NO_DATA, "latent": bench.latent is None and bench.no_latent}
        return answers.About(
            model=bench.title,
            digest=bench.digest,
            classes=list(signature.classes),
            size=self._model.size,
            activation=signature.activation,
            threshold=signature.threshold,
            unknown_below=signature.unknown_below,
            explainers=[
                answers.ExplainerOffer(name=name, title=offer.title, missing=offer.missing)
                for name, offer in bench.offers.items()
            ],
            explainer=bench.explainer,
            splits={split: len(rows) for split, rows in bench.order.items()},
            missing={part: why for part, why in lacks.items() if why},
            limits=answers.Limits(
                upload_bytes=MOST_UPLOAD_BYTES,
                upload_pixels=MAX_PIXELS,
                uploads=MOST_UPLOADS,
                upload_seconds=UPLOAD_SECONDS,
            ),
        )

    def cases(
        self,
        split: str = "test",
        label: str | None = None,
        offset: Annotated[int, Query(ge=0)] = 0,
        limit: Annotated[int, Query(ge=1, le=MOST_LISTED)] = 24,
    ) -> answers.Cases:
        """A page of cases with their predictions. Classes take turns, and annotated cases come first."""
        bench = self._bench
        if bench.data is None:
            raise HTTPException(404, NO_DATA)
        if split not in bench.order:
            raise unknown("split", split, bench.order)
        rows = bench.order[split]
        if label is not None:
            self._class_index(label)
            rows = rows[bench.data.manifest["label"].to_numpy()[rows] == label]
        page = [bench.case(row) for row in rows[offset : offset + limit]]
        predictions = self._predict(*(case.pixels for case in page)) if page else []
        listed = [
            answers.ListedCase(
                id=case.id, label=str(case.label), thumbnail=as_thumbnail(case.pixels), prediction=prediction
            )
            for case, prediction in zip(page, predictions, strict=True)
        ]
        return answers.Cases(total=len(rows), cases=listed)

    async def upload(self, request: Request) -> answers.Opened:
        """The body is a PNG, JPEG, TIFF, BMP or DICOM file. Only the model's input is held, in memory, for a while."""
        if request.headers.get("content-type", "").startswith("multipart/"):
            raise HTTPException(415, "Send the file itself as the body, as curl --data-binary @FILE does.")
        async with self._reading:
            try:
                content = await request.body()
            except ClientDisconnect:
                raise HTTPException(400, "The upload was cut off.") from None
            require(content, "The file is empty.")
            pixels = await run_in_threadpool(read_image, content, **asdict(self._model.signature.preprocessing))
        name = self._uploads.put(Picture.uploaded(pixels))
        self._sweep()
        return await run_in_threadpool(self.image, name)

    def forget_upload(self, image: str) -> None:
        """Drop an upload now, with its explanations."""
        self._uploads.drop(image)
        self._sweep()

    def image(self, image: str) -> answers.Opened:
        """A case or an upload as the model sees it, with its prediction and its lesion's outline."""
        picture = self._picture(image)
        return answers.Opened(
            id=image,
            label=picture.label,
            split=picture.split,
            picture=as_png(picture.pixels),
            outline=None if picture.lesion is None else outline_of(picture.lesion),
            prediction=self._predict(picture.pixels)[0],
        )

    def hide(self, image: str, brushing: Brushing) -> answers.Hidden:
        """The prediction with a region hidden."""
        picture = self._picture(image)
        region = brushing.region(self._model.size, picture.lesion)
        hidden = brushing.hide(picture.pixels, region)
        return answers.Hidden(share=region.mean(), picture=as_png(hidden), prediction=self._predict(hidden)[0])

    def explain(self, image: str, asked: Explaining) -> answers.Progress:
        """Start an explanation. Follow it at /api/jobs/{job}."""
        bench, picture, name = self._bench, self._picture(image), asked.explainer or self._bench.explainer
        if name not in bench.offers:
            raise unknown("explainer", name, bench.offers)
        offer = bench.offers[name]
        if (explainer := offer.explainer) is None:
            raise HTTPException(409, f"{offer.title} cannot be used. {offer.missing}")
        target = self._class_index(asked.target or self._predict(picture.pixels)[0].predicted)

        def work(job: Job) -> tuple[answers.Explained, np.ndarray]:
            found = bench.explain(explainer, job.watching(self._model), picture, target)
            return answers.Explained.of(found, name, self._model.classes, job.swing(target)), found.attribution

        return self.job(self._jobs.start(Job(image, explainer.calls, work)))

    def job(self, job: str) -> answers.Progress:
        """How far an explanation is and, once it is done, the explanation."""
        found = self._job(job)
        state = found.state  # read once, since the worker goes on
        return answers.Progress(
            id=job,
            state=state,
            ahead=self._jobs.ahead_of(found),
            calls=found.calls,
            expected_calls=found.expected_calls,
            fault=found.fault,
            result=found.result[0] if state == "done" else None,
        )

    def attribution(self, job: str) -> list[list[float]]:
        """A finished explanation's map as rows of numbers. Positive speaks for the class."""
        if (found := self._job(job)).state != "done":
            raise HTTPException(409, f"The job is {found.state}, not done.")
        return found.result[1].tolist()

    def cancel_job(self, job: str) -> None:
        """Stop an explanation, or drop a finished one."""
        self._jobs.cancel(job)

    def latent(self) -> answers.Latent:
        """The autoencoder's latent space, scaled to two and to three dimensions."""
        bench = self._bench
        if bench.latent is None:
            raise HTTPException(404, bench.no_latent)
        points = [
            answers.LatentPoint(
                id=point.image if point.image in bench.rows else None,
                label=point.label,
                split=point.split,
                flat=(point.x, point.y),
                solid=(point.x3, point.y3, point.z3),
            )
            for point in bench.latent.points.itertuples()
        ]
        return answers.Latent(points=points, stress=bench.latent.stress, pairs=bench.latent.pairs.to_dict("records"))

    @asynccontextmanager
    async def lifespan(self, _: FastAPI) -> AsyncIterator[None]:
        async def keep_sweeping() -> None:
            while True:
                await asyncio.sleep(SECONDS_BETWEEN_SWEEPS)
                self._sweep()

        sweeping = asyncio.create_task(keep_sweeping())
        yield
        sweeping.cancel()
        self._jobs.cancel_where(lambda job: True)

    def _sweep(self) -> None:
        """An explanation shows its upload, so it goes with it."""
        self._uploads.sweep()
        self._jobs.shelf.sweep()
        self._jobs.cancel_where(lambda job: job.image not in self._bench.rows and job.image not in self._uploads.held())

    def _picture(self, image: str) -> Picture:
        if image in self._bench.rows:
            return self._bench.case(self._bench.rows[image])
        if picture := self._uploads.get(image):
            return picture
        raise HTTPException(404, f"There is no such image. An upload is dropped after {UPLOAD_SECONDS // 60} minutes.")

    def _job(self, job: str) -> Job:
        if found := self._jobs.shelf.get(job):
            return found
        raise HTTPException(404, "There is no such job. It was cancelled, or has been dropped.")

    def _class_index(self, name: str) -> int:
        if name not in self._model.classes:
            raise unknown("class", name, self._model.classes)
        return self._model.classes.index(name)

    def _predict(self, *images: np.ndarray) -> list[answers.Prediction]:
        probabilities = self._model.predict(np.stack(images))
        require(np.isfinite(probabilities).all(), "The model gives NaN for this image.")
        return [answers.Prediction.of(self._model.signature, row) for row in probabilities]


def explorer_site(bench: Workbench, address: Address, token: str | None) -> FastAPI:
    explorer, api = Explorer(bench), APIRouter()
    api.get("/model")(explorer.model)
    api.get("/cases")(explorer.cases)
    api.post("/uploads", status_code=201, openapi_extra={"requestBody": {"content": RAW_FILE}})(explorer.upload)
    api.delete("/uploads/{image}", status_code=204)(explorer.forget_upload)
    api.get("/images/{image}")(explorer.image)
    api.post("/images/{image}/hide")(explorer.hide)
    api.post("/images/{image}/explain", status_code=202)(explorer.explain)
    api.get("/jobs/{job}")(explorer.job)
    api.get("/jobs/{job}/attribution")(explorer.attribution)
    api.delete("/jobs/{job}", status_code=204)(explorer.cancel_job)
    api.get("/latent")(explorer.latent)
    return build_site("xaigate viewer", "viewer.html", api, address, token, lifespan=explorer.lifespan)
