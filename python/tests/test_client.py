"""The service's calls, on jobs that wait or that take few gates."""

import os
import pickle
import sqlite3
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest
from eth_hash.auto import keccak

from veilhash import (
    Client,
    Encrypted,
    Error,
    InputError,
    MerkleTree,
    Message,
    NoResultError,
    Public,
    RefusedError,
    ResultOf,
    Rows,
    UnreachableError,
)

HELLO = Message.packed(["string"], ["hello"])


def test_a_job_waits_and_is_cancelled(client, key):
    job = client.submit(key, HELLO, request_id="once")
    assert (job.state, job.key_id, job.engine) == ("queued", key.id, "gates")
    assert abs(job.create_time - datetime.now(UTC)) < timedelta(hours=1)
    assert client.submit(key, HELLO, request_id="once").id == job.id
    with pytest.raises(TimeoutError):
        client.wait(job, timeout=0.1)
    assert client.status().queued_jobs == 1

    assert client.wait(job.id, progress=client.cancel).state == "cancelled"
    with pytest.raises(NoResultError, match="was cancelled") as raised:
        client.result(job)
    assert pickle.loads(pickle.dumps(raised.value)).job.id == job.id
    client.delete_job(job)
    assert client.list_jobs() == []


def test_polling_with_a_timeout_of_zero(client, key):
    job = client.submit(key, HELLO)
    with pytest.raises(TimeoutError):
        client.wait(job, timeout=0)
    client.cancel(job)
    reports = []
    assert client.wait(job, progress=reports.append, timeout=0).state == "cancelled"
    assert reports[-1].state == "cancelled"


def test_a_refusal_carries_its_reason(server, client, key):
    with pytest.raises(RefusedError) as raised:
        Client.connect(server.url, token="wrong", ca=server.ca)
    assert raised.value.reason == "UNAUTHENTICATED"

    assert [(each.id, each.has_batch_key) for each in client.list_keys()] == [(key.id, False)]
    with pytest.raises(RefusedError) as raised:
        client.submit(key, HELLO, engine="batch")
    assert raised.value.reason == "NO_BATCH_KEY"

    # More rows than fit on the way, so the refusal comes while they are being read.
    client.delete_key(key)
    with pytest.raises(RefusedError) as raised:
        client.submit(key, Rows.abi(["uint32"], zip(range(1_000_000))))
    assert pickle.loads(pickle.dumps(raised.value)).reason == "KEY_NOT_FOUND"


def test_an_outage(server):
    client = server.connect(retry_timeout=0)
    server.process.kill()
    server.process.wait()
    with pytest.raises(UnreachableError):
        client.status()
    with pytest.raises(UnreachableError):
        server.connect()
    client.close()
    with pytest.raises(Error, match="closed"):
        client.status()


def test_secrets_are_not_sent(client, key):
    with pytest.raises(InputError, match="secret key"):
        client.upload_key_file(key.home / "key/secret.key")
    with pytest.raises(InputError, match=r"values\[1\]: only a native Key encrypts"):
        client.submit(key.id, Message.abi(["uint8", "uint8"], [Public(1), 2]))


def test_a_cursor_is_read_on_its_own_thread(client, key):
    rows = sqlite3.connect(":memory:").execute("values (1), (2), (3)")
    assert client.submit(key, Rows.abi(["uint8"], rows)).rows == 3


def test_rows_that_fail_queue_no_job(client, key):
    def rows():
        yield from zip(map(Public, range(3000)))
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        client.submit(key, Rows.abi(["uint32"], rows()))
    # This call's job is the later one, so the first would be there by now.
    job = client.submit(key, HELLO)
    assert [each.id for each in client.list_jobs()] == [job.id]


@pytest.mark.parametrize("form", [Rows.abi, Rows.packed, MerkleTree])
def test_a_retry_does_not_hash_the_rest_of_an_iterator(client, key, form):
    rows = form(["uint8"], iter([[1], [256], [2], [3]]))
    with pytest.raises(InputError, match="row 2"):
        client.submit(key, rows)
    with pytest.raises(InputError, match="an earlier call has taken"):
        client.submit(key, rows)


def test_an_argument_of_another_class(client, key):
    with pytest.raises(TypeError, match="not bytes; for plain bytes, use Message"):
        client.hash(key, b"hello")
    with pytest.raises(TypeError, match="upload_key_file takes a path"):
        client.upload_key(key.home)


def test_ciphertexts_and_earlier_results(server, client, key, tmp_path):
    server.add_worker()
    seven = Encrypted(key.encrypt("uint8", 7))
    assert (
        key.decrypt(client.hash(key.id, Message.compare(["uint8"], [seven]), equals=b"\7")) is True
    )

    rows = client.submit(key, Rows.packed(["string"], [[Public("a")], [Public("b")]]), slice=(0, 1))
    second = Message.compare(["bytes1", "bytes1"], [ResultOf(rows.id, 1), keccak(b"b")[:1]])
    assert key.decrypt(client.hash(key, second)) is True
    with open(tmp_path / "rows", "wb") as file:
        client.write_result(rows, file)
    assert key.decrypt_rows(tmp_path / "rows") == [keccak(b"a")[:1], keccak(b"b")[:1]]
    assert [worker.backend[:3] for worker in client.status().workers] == ["cpu"]


def test_a_value_of_a_list(server, holder, public_key):
    server.add_worker()
    values = public_key.encrypt(["uint8", "uint8"], [6, 7])
    with server.connect() as client:
        assert client.upload_key(holder) == holder.id

        def is_seven(index):
            value = Message.compare(["uint8"], [Encrypted(values, index)])
            return holder.decrypt(client.hash(holder, value, equals=b"\7"))

        assert [is_seven(0), is_seven(1)] == [False, True]
        with pytest.raises(RefusedError) as raised:
            is_seven(2)
        assert raised.value.reason == "INVALID_CIPHERTEXT"


def test_an_embedded_service_outlives_a_fork_and_leaves_nothing(tmp_path):
    program = """
import os, sys, veilhash
client = veilhash.Client.embedded()
if os.fork() == 0:
    try:
        client.status()
    except veilhash.Error as error:
        sys.exit("forked" not in str(error))
    sys.exit(1)
assert os.wait()[1] == 0
assert os.listdir(os.environ["TMPDIR"]) and client.list_jobs() == []
"""
    environment = {**os.environ, "TMPDIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", program], env=environment, check=True, timeout=120)
    assert list(tmp_path.iterdir()) == []
