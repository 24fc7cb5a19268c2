"""Uploads an evaluation key, hashes a ciphertext file, and saves the encrypted digest.

It needs only grpcio and the stubs, which grpcio-tools makes:

    python -m grpc_tools.protoc -I proto --python_out=stubs --pyi_out=stubs \\
        --grpc_python_out=stubs veilhash/v1/veilhash.proto
    PYTHONPATH=stubs python submit.py 127.0.0.1:7810 KEY CIPHERTEXT RESULT

For a server with TLS, set VEILHASH_TOKEN, and VEILHASH_CA unless the system
trusts the server's certificate.
"""

import os
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

import grpc
from veilhash.v1 import veilhash_pb2 as api
from veilhash.v1.veilhash_pb2_grpc import VeilhashServiceStub

T = TypeVar("T")

CHUNK_BYTES = 1 << 20
SECRET_KEY_HEADER = b"VEILHASHsecret"
LONGEST_OUTAGE_SECONDS = 300
# A call that lasted this long was working, so its failure starts a new outage.
WORKING_SECONDS = 30
# A proxy that breaks a stream off causes INTERNAL.
TRANSIENT_CODES = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.INTERNAL)
ENDED_STATES = (api.JOB_STATE_SUCCEEDED, api.JOB_STATE_FAILED, api.JOB_STATE_CANCELLED)
CHANNEL_OPTIONS = [
    # Pings reveal a connection that has died without being closed.
    ("grpc.keepalive_time_ms", 30_000),
    ("grpc.max_reconnect_backoff_ms", 2_000),
]


def connect(address: str) -> grpc.Channel:
    authority = os.environ.get("VEILHASH_CA")
    token = os.environ.get("VEILHASH_TOKEN", "").strip()
    if not authority and not token:
        return grpc.insecure_channel(address, CHANNEL_OPTIONS)
    roots = Path(authority).read_bytes() if authority else None
    credentials = grpc.ssl_channel_credentials(roots)
    if token:
        bearer = grpc.access_token_call_credentials(token)
        credentials = grpc.composite_channel_credentials(credentials, bearer)
    return grpc.secure_channel(address, credentials, CHANNEL_OPTIONS)


def retry(call: Callable[[], T]) -> T:
    """Repeats a call through a restart of the server or a lost connection."""
    deadline = time.monotonic() + LONGEST_OUTAGE_SECONDS
    while True:
        started = time.monotonic()
        try:
            return call()
        except grpc.RpcError as error:
            now = time.monotonic()
            if now - started >= WORKING_SECONDS:
                deadline = now + LONGEST_OUTAGE_SECONDS
            if error.code() not in TRANSIENT_CODES or now > deadline:
                raise
            print(f"{error.details()}; trying again", file=sys.stderr)
            time.sleep(2)


def chunks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while chunk := file.read(CHUNK_BYTES):
            yield chunk


def upload(key_file: Path) -> Iterator[api.UploadKeyRequest]:
    # With the size, the server refuses a key that is too large at once.
    yield api.UploadKeyRequest(size=key_file.stat().st_size)
    for chunk in chunks(key_file):
        yield api.UploadKeyRequest(chunk=chunk)


def submission(spec: api.JobSpec, ciphertext: Path) -> Iterator[api.SubmitJobRequest]:
    yield api.SubmitJobRequest(spec=spec)
    for chunk in chunks(ciphertext):
        yield api.SubmitJobRequest(chunk=api.PartChunk(part=0, data=chunk))


def wait(service: VeilhashServiceStub, job: api.Job) -> api.Job:
    """Prints the job's progress, and returns the job once it has ended."""
    while job.state not in ENDED_STATES:
        for change in service.WatchJob(api.WatchJobRequest(job_id=job.id)):
            job = change.job
            progress = f"{job.bootstraps_done}/{job.bootstraps}"
            print(progress, job.detail, file=sys.stderr)
    return job


def fetch(service: VeilhashServiceStub, job: api.Job) -> bytes:
    responses = service.FetchResult(api.FetchResultRequest(job_id=job.id))
    return b"".join(response.chunk for response in responses)


def main(address: str, key_file: Path, ciphertext: Path, result: Path) -> None:
    for path in (key_file, ciphertext):
        if next(chunks(path), b"").startswith(SECRET_KEY_HEADER):
            sys.exit(f"{path} is a secret key, which must not leave this machine")
        if result.exists() and result.samefile(path):
            sys.exit(f"the result would overwrite {path}")

    service = VeilhashServiceStub(connect(address))
    # Not retried, so that a wrong address or token shows at once.
    service.GetStatus(api.GetStatusRequest(), timeout=30)
    key = retry(lambda: service.UploadKey(upload(key_file))).key
    spec = api.JobSpec(
        key_id=key.id,
        # The part starts empty, and the chunks that follow the spec fill it.
        parts=[api.Part(ciphertext=b"")],
        # A submission that is repeated under one request id makes one job.
        request_id=str(uuid.uuid4()),
    )
    queued = retry(lambda: service.SubmitJob(submission(spec, ciphertext))).job
    print(f"job {queued.id}", file=sys.stderr)
    job = retry(lambda: wait(service, queued))
    if job.state != api.JOB_STATE_SUCCEEDED:
        reason = job.detail or api.JobState.Name(job.state)
        sys.exit(f"job {job.id} has no result: {reason}")
    result.write_bytes(retry(lambda: fetch(service, job)))


if __name__ == "__main__":
    if len(sys.argv) != 5:
        sys.exit(__doc__)
    try:
        main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]), Path(sys.argv[4]))
    except grpc.RpcError as error:
        sys.exit(f"{error.code().name}: {error.details()}")
    except OSError as error:
        sys.exit(str(error))
