"""Each long call lets other threads run, and ends on Ctrl-C before its work is done."""

import os
import signal
import sys
import threading
import time
from contextlib import contextmanager
from itertools import repeat

import pytest

from veilhash import Key, MerkleTree, Message, Rows, simulate

HELLO = Message.packed(["string"], ["hello"])


@contextmanager
def interrupted_in(function):
    """Sends SIGINT once this thread has stayed at one instruction of `function` for a while.

    Only a thread that gets the GIL meanwhile can see that. The native call itself must then raise:
    had it run to its end, Python would raise after it.
    """
    caller = threading.get_ident()
    ended = threading.Event()
    raised_in = []

    def watch():
        seen = []
        while not ended.wait(0.01):
            frame = sys._current_frames()[caller]
            seen.append(frame.f_lasti if frame.f_code.co_name == function else None)
            if seen[-1] is not None and seen[-5:] == [seen[-1]] * 5:
                return os.kill(os.getpid(), signal.SIGINT)

    def profile(frame, event, _):
        if event == "c_exception":
            raised_in.append(frame.f_code.co_name)

    # A shell starts its background jobs with the signal ignored.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    watcher = threading.Thread(target=watch)
    watcher.start()
    sys.setprofile(profile)
    try:
        with pytest.raises(KeyboardInterrupt):
            yield
        assert function in raised_in
    finally:
        sys.setprofile(None)
        ended.set()
        watcher.join()
        signal.signal(signal.SIGINT, handler)


def test_making_a_key(tmp_path):
    with interrupted_in("generate"):
        Key.generate(tmp_path)
    assert not (tmp_path / "key").exists()


def test_making_a_batch_key(key, tmp_path):
    (tmp_path / "key").mkdir()
    (tmp_path / "key/secret.key").write_bytes((key.home / "key/secret.key").read_bytes())
    with interrupted_in("add_batch_key"):
        Key(tmp_path).add_batch_key()
    assert not (tmp_path / "key/batch.key").exists()


def test_making_a_crs(public_key):
    with interrupted_in("generate_crs"):
        public_key.generate_crs(8)


def test_encrypting_and_decrypting(key, public_key):
    with interrupted_in("encrypt"):
        key.encrypt("bytes", bytes(131_072))
    long = key.encrypt("bytes", bytes(131_072))
    with interrupted_in("decrypt"):
        key.decrypt(long)
    with interrupted_in("encrypt"):
        public_key.encrypt(["bytes"] * 2000, [bytes(256)] * 2000)


def test_decrypting_rows_from_a_pipe(key, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with open(tmp_path / "pipe", "r+b", buffering=0), interrupted_in("decrypt_rows"):
        key.decrypt_rows(tmp_path / "pipe")


def test_calling_a_server_that_hangs(server, key):
    client = server.connect()
    server.process.send_signal(signal.SIGSTOP)
    with interrupted_in("connect"):
        server.connect()
    with interrupted_in("upload_key"):
        client.upload_key(key)
    with interrupted_in("submit"):
        client.submit(key, HELLO)
    server.process.send_signal(signal.SIGCONT)
    assert client.upload_key(key) == key.id


def test_waiting_leaves_the_job(client, key):
    job = client.submit(key, HELLO)
    for call in client.wait, client.result:
        with interrupted_in(call.__name__):
            call(job)
    assert client.job(job).state == "queued"


@pytest.mark.parametrize(("options", "state"), [({}, "cancelled"), ({"request_id": "a"}, "queued")])
def test_hashing_cancels_a_job_that_cannot_be_found_again(client, key, options, state):
    with interrupted_in("wait"):
        client.hash(key, HELLO, **options)
    assert [job.state for job in client.list_jobs()] == [state]


def test_encrypting_rows_queues_no_job(client, key):
    def stalled():
        yield from repeat([1], 1024)
        time.sleep(600)

    # `repeat` runs no bytecode, in which Python would see the signal by itself.
    for function, rows in ("submit", repeat([1])), ("stalled", stalled()):
        with interrupted_in(function):
            client.submit(key, Rows.abi(["uint8"], rows))
    # This takes longer than it would to queue the rows that were read.
    job = client.submit(key, Rows.abi(["uint8"], repeat([1], 2048)))
    assert [each.id for each in client.list_jobs()] == [job.id]


@pytest.mark.parametrize("work", [Rows.abi, MerkleTree])
def test_simulating_rows(work):
    rows = repeat([bytes(100_000)], 1_000_000)
    with interrupted_in("simulate"):
        simulate(work(["bytes"], rows))
    assert next(rows)
