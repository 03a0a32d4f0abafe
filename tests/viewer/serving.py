"""The viewer on a port of its own, or in this process with no port at all."""

import base64
import io
import threading
import time
from contextlib import contextmanager

import numpy as np
import uvicorn
from fastapi.testclient import TestClient
from PIL import Image

from xaigate.viewer.address import Address
from xaigate.viewer.site import listen


def client_of(site):
    return TestClient(site, base_url="http://localhost")


@contextmanager
def running(site, port=0):
    with listen(Address(port=port)) as listener:
        server = uvicorn.Server(uvicorn.Config(site, log_level="warning", ws="none"))
        thread = threading.Thread(target=server.run, args=([listener],))
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread.start()
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join()


def pixels_of(url):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(url.removeprefix("data:image/png;base64,")))))


def until(look):
    for _ in range(3000):
        if found := look():
            return found
        time.sleep(0.02)
    raise AssertionError("It did not happen.")


def finished(client, job):
    return until(lambda: (now := client.get(f"/api/jobs/{job['id']}").json())["state"] in ("done", "failed") and now)


def explained(client, image, **asked):
    return finished(client, client.post(f"/api/images/{image}/explain", json=asked).json())
