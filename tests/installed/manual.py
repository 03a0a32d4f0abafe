"""Types the commands of a page's `sh` blocks, one after another, as a reader would."""

import re
import shlex
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from PIL import Image

from tests.ports import free_port
from tests.stack.services import Service, answers, wait_for
from xaigate.data.phantoms import draw_phantom
from xaigate.data.settings import PhantomSettings

SERVERS = ("xaigate ui", "xaigate view", "mlflow ui", "mlflow models serve")


def commands_of(page):
    """Without their comments. A line of several, joined by &&, gives each."""
    blocks = re.findall(r"^```(?:sh|bash)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    lines = (re.sub(r"(^|\s)#.*", "", line) for line in "".join(blocks).replace("\\\n", " ").splitlines())
    return [command.strip() for line in lines for command in line.split("&&") if command.strip()]


def write_scans(folder, count, size):
    """Phantoms in the tutorial's layout, each of a patient of its own."""
    for index in range(count):
        phantom = draw_phantom(index, PhantomSettings(images_per_patient=1), size, seed=0)
        for kind, pixels in (
            ("images", phantom.image),
            ("organ masks", phantom.organ),
            ("lesion masks", phantom.lesion),
        ):
            if pixels.any():
                (folder / phantom.label / kind).mkdir(parents=True, exist_ok=True)
                Image.fromarray(pixels).save(folder / phantom.label / kind / f"{index + 1:03}.png")
    return folder


@dataclass
class Reader:
    """`added` gives the words to append to commands that start so, and `allowed` their exit codes other than 0."""

    folder: Path
    environment: dict
    scratch: Path
    added: dict = field(default_factory=dict)
    allowed: dict = field(default_factory=dict)

    def type(self, command):
        """What it printed. The working folder and exported variables carry over to the next."""
        command = " ".join([command, *(words for start, words in self.added.items() if starts(command, start))])
        if starts(command, *SERVERS):
            return self._visit(command)
        state = self.scratch / "state"
        script = f"{command}\ncode=$?; env -0 > {shlex.quote(str(state))}; exit $code"
        done = subprocess.run(
            ["bash", "-c", script],
            cwd=self.folder,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        codes = [0, *(code for start, code in self.allowed.items() if starts(command, start))]
        assert done.returncode in codes and "Traceback" not in done.stdout, f"{command}\n{done.stdout}"
        self.environment = dict(entry.split("=", 1) for entry in state.read_text().split("\0") if entry)
        self.folder = Path(self.environment["PWD"])
        return done.stdout

    def _visit(self, command):
        """Starts a server, opens the address that it prints, and stops it."""
        port = free_port()
        words = ["bash", "-c", f"exec {command} --port {port}"]
        server = Service(self.scratch / f"{port}.log", words, cwd=self.folder, env=self.environment).start()
        try:
            printed = re.compile(rf"http://127\.0\.0\.1:{port}\S*")
            address = wait_for(lambda: printed.search(server.log.read_text()), f"{command} named its address", server)[
                0
            ]
            page = f"http://127.0.0.1:{port}/ping" if "serve" in command else address
            wait_for(lambda: answers(page), f"{page} answered", server)
            server.process.terminate()
            server.process.wait(60)
            wait_for(lambda: not answers(page), f"{page} was gone")
        finally:
            server.kill()
        return server.log.read_text()


def starts(command, *beginnings):
    return any(f"{command} ".startswith(f"{beginning} ") for beginning in beginnings)
