"""Fixtures on the shipped programs, whose folder VEILHASH_PROGRAMS names."""

import os
import socket
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from veilhash import Client, Key, PublicKey, UnreachableError

PROGRAMS = Path(os.environ.get("VEILHASH_PROGRAMS", Path(__file__).parents[2] / "target/release"))

# On many cores, a call that a test interrupts could end first.
os.environ["RAYON_NUM_THREADS"] = "2"


class Server:
    """A coordinator with TLS and tokens. Its jobs wait until a worker is added."""

    def __init__(self, folder, processes):
        self.processes = processes
        self.secrets = folder / "secrets"
        with socket.socket() as first, socket.socket() as second:
            for each in first, second:
                each.bind(("127.0.0.1", 0))
            port, self.worker_port = first.getsockname()[1], second.getsockname()[1]
        self.url = f"https://localhost:{port}"
        command = [PROGRAMS / "veilhash-server", "--data", folder / "data"]
        subprocess.run([*command, "init", self.secrets], check=True)
        self.ca = self.secrets / "client/ca.pem"
        self.token = (self.secrets / "client/token").read_text()
        self.process = self.start(
            *command,
            f"--tls={self.secrets / 'server'}",
            f"--listen=127.0.0.1:{port}",
            f"--worker-listen=127.0.0.1:{self.worker_port}",
        )
        while True:
            try:
                self.connect().close()
                break
            except UnreachableError:
                assert self.process.poll() is None
                time.sleep(0.02)

    def start(self, *command):
        process = self.processes.enter_context(subprocess.Popen(command))
        self.processes.callback(process.kill)
        return process

    def add_worker(self):
        self.start(
            PROGRAMS / "veilhash-worker",
            f"--coordinator=localhost:{self.worker_port}",
            f"--ca={self.ca}",
            f"--token-file={self.secrets / 'worker/token'}",
        )

    def connect(self, **options):
        return Client.connect(self.url, token=self.token, ca=self.ca, **options)


@pytest.fixture
def server(tmp_path):
    with ExitStack() as processes:
        yield Server(tmp_path, processes)


@pytest.fixture(scope="session")
def key(tmp_path_factory):
    """The smallest key. Tests under it run few gates or none."""
    return Key.generate(tmp_path_factory.mktemp("home"), "compact")


@pytest.fixture(scope="session")
def holder(tmp_path_factory):
    return Key.generate(tmp_path_factory.mktemp("holder"), "tfhe-rs")


@pytest.fixture(scope="session")
def public_key(holder):
    return PublicKey((holder.home / "key/public.key").read_bytes())


@pytest.fixture
def client(server, key):
    with server.connect() as client:
        client.upload_key(key)
        yield client
