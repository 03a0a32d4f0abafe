"""PostgreSQL, SeaweedFS and an authenticated MLflow server on loopback, started by the scripts that compose uses."""

import os
import pwd
import secrets
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import requests

from tests.ports import LOOPBACK, free_ports

TOP = Path(__file__).parents[2]
PATIENCE = 300  # seconds; only a failure waits this long
STORAGE_PORTS = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]


def wait_for(condition, what, *services):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        for service in services:
            assert service.process.poll() is None, f"{service.log.stem} ended before {what}:\n{service.tail}"
        assert time.monotonic() < deadline, "\n".join([f"Gave up waiting until {what}.", *(s.tail for s in services)])
        time.sleep(0.25)
    return result


def answers(url):
    with suppress(requests.RequestException):
        return requests.get(url, timeout=30).ok
    return False


class Service:
    def __init__(self, log, command, **options):
        self.log, self.command, self.options = log, [str(word) for word in command], options
        self.process = None

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                self.command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True, **self.options
            )
        return self

    @property
    def family(self):
        with suppress(psutil.NoSuchProcess):
            if self.process and self.process.poll() is None:
                return [parent := psutil.Process(self.process.pid), *parent.children(recursive=True)]
        return []

    def kill(self):
        """As a power cut does. PostgreSQL's children leave its process group, so each is killed by its id."""
        if self.family:
            self.process.send_signal(signal.SIGSTOP)  # no new children from here on
        family = self.family
        for member in family:
            with suppress(psutil.NoSuchProcess):
                member.kill()
        if self.process:
            self.process.wait()
        wait_for(lambda: not any(map(_lives, family)), f"{self.log.stem} is gone")

    @property
    def tail(self):
        return self.log.read_text(errors="replace")[-4000:]


def _lives(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


class Stack:
    def __init__(self, folder):
        self.folder = folder
        self.database_port, mlflow_port, self.metrics_port, *storage_ports = free_ports(3 + len(STORAGE_PORTS))
        ports = dict(zip(STORAGE_PORTS, storage_ports, strict=True))
        self.mlflow_url, self.storage_url = f"http://{LOOPBACK}:{mlflow_port}", f"http://{LOOPBACK}:{ports['s3.port']}"
        self.passwords = {user: secrets.token_hex(20) for user in ("admin", "monitor", "database", "storage")}
        # Nothing of the caller's own stores or credentials may leak in.
        (folder / "aws").touch()
        foreign = ("AWS_", "MLFLOW_", "PG", "XAIGATE_WEBHOOK", "GITHUB_ACTOR")
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith(foreign)} | {
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
            "AWS_ACCESS_KEY_ID": "stack",
            "AWS_SECRET_ACCESS_KEY": self.passwords["storage"],
            "AWS_ENDPOINT_URL": self.storage_url,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_CONFIG_FILE": str(folder / "aws"),
            "AWS_SHARED_CREDENTIALS_FILE": str(folder / "aws"),
            "AWS_EC2_METADATA_DISABLED": "true",
            "MLFLOW_DISABLE_TELEMETRY": "true",
            "DVC_NO_ANALYTICS": "1",
            "DVC_SITE_CACHE_DIR": str(folder / "dvc"),
        }
        nobody = pwd.getpwnam("nobody") if os.geteuid() == 0 else None
        self._not_root = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []} if nobody else {}
        self._cluster = folder / "postgres"
        # Shared memory in files of the cluster, so that a kill leaves none of it behind.
        self.database = Service(
            folder / "postgres.log",
            f"postgres -D data -h {LOOPBACK} -p {self.database_port} --unix_socket_directories= "
            "--dynamic_shared_memory_type=mmap".split(),
            cwd=self._cluster,
            env=self.environment,
            **self._not_root,
        )
        (folder / "storage").mkdir()
        sockets = [f"-{part}.localSocket={folder}/{part}.sock" for part in ("filer", "s3")]
        # SeaweedFS has no setting for where these go.
        self._storage_sockets = [
            Path(f"/tmp/seaweedfs-{flag.partition('.')[0]}-grpc-{n}.sock")
            for flag, n in ports.items()
            if "grpc" in flag
        ]
        self.storage = Service(
            folder / "storage.log",
            [TOP / "infra/serve_storage.sh", "-dir=.", *sockets, *(f"-{flag}={n}" for flag, n in ports.items())],
            cwd=folder / "storage",
            env=self.environment,
        )
        self.mlflow = Service(
            folder / "mlflow.log",
            [TOP / "infra/serve_mlflow.sh", f"--host={LOOPBACK}", f"--port={mlflow_port}", "--workers=1"],
            cwd=folder,
            env=self.environment
            | {"PGHOST": LOOPBACK, "PGPORT": str(self.database_port), "PGUSER": "mlflow", "PGDATABASE": "postgres"}
            | {"PGPASSWORD": self.passwords["database"], "MLFLOW_AUTH_ADMIN_PASSWORD": self.passwords["admin"]}
            | {"MLFLOW_FLASK_SERVER_SECRET_KEY": secrets.token_hex(20), "TMPDIR": str(folder)},
        )
        self.services = [self.mlflow, self.storage, self.database]

    def as_user(self, user):
        login = {"MLFLOW_TRACKING_USERNAME": user, "MLFLOW_TRACKING_PASSWORD": self.passwords[user]}
        return self.environment | {"MLFLOW_TRACKING_URI": self.mlflow_url} | login

    def start(self):
        self.storage.start()
        self._cluster.mkdir(mode=0o700)
        (self._cluster / "password").write_text(self.passwords["database"])
        if self._not_root:
            self.folder.chmod(0o711)
            for path in (self._cluster, self._cluster / "password"):
                os.chown(path, self._not_root["user"], self._not_root["group"])
        initdb = "initdb -D data -U mlflow --pwfile=password --auth=scram-sha-256 -E UTF8 --no-locale --no-sync"
        subprocess.run(initdb.split(), check=True, stdout=subprocess.DEVNULL, **self.database.options)
        self.start_database()
        self.mlflow.start()
        wait_for(lambda: answers(f"{self.storage_url}/healthz"), "the storage answers", self.storage)
        wait_for(lambda: answers(f"{self.mlflow_url}/health"), "MLflow answers", self.mlflow)
        self.set_up()

    def set_up(self):
        environment = self.as_user("admin") | {"MONITOR_PASSWORD": self.passwords["monitor"]}
        subprocess.run([sys.executable, TOP / "infra/set_up.py"], env=environment, check=True, timeout=PATIENCE)

    def start_database(self):
        self.database.start()
        ready = ["pg_isready", "-q", "-h", LOOPBACK, "-p", str(self.database_port), "-U", "mlflow"]
        wait_for(lambda: subprocess.run(ready, check=False).returncode == 0, "PostgreSQL answers", self.database)

    def stop(self):
        if self.database.family:  # gently, or its System V segment would stay
            self.database.process.send_signal(signal.SIGQUIT)
            with suppress(subprocess.TimeoutExpired):
                self.database.process.wait(30)
        with ExitStack() as all_of_them:
            for leftover in self._storage_sockets:
                all_of_them.callback(leftover.unlink, missing_ok=True)
            for service in self.services:
                all_of_them.callback(service.kill)
