"""A webhook that keeps what it is sent, and a model that is certain to fail."""

import json
import threading
from contextlib import contextmanager
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import torch

from xaigate.models.bundle import Bundle


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.server.answer == 200:
            self.server.messages.append(message)
        self.send_response(self.server.answer)
        self.end_headers()

    def log_message(self, *_):
        pass


class Webhook(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Receiver)
        self.url = f"http://127.0.0.1:{self.server_port}/hooks/s3cret"
        self.answer, self.messages = 200, []

    @property
    def events(self):
        return [message["xaigate"]["event"] for message in self.messages]


@contextmanager
def listening():
    with Webhook() as webhook:
        threading.Thread(target=webhook.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield webhook
        finally:
            webhook.shutdown()


def write_contrary(bundle, folder):
    """A sound bundle that says the opposite of `bundle`."""
    honest = Bundle.open(bundle)
    network = honest.network()
    last = [layer for layer in network.modules() if isinstance(layer, torch.nn.Linear)][-1]
    with torch.no_grad():
        last.weight.neg_()
        last.bias.neg_()
    replace(honest, folder=folder).write(network)
    return folder
