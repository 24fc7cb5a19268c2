"""Uploads a key file, hashes a ciphertext file, and saves the encrypted digest.

It needs only grpcio and the stubs, which grpcio-tools makes:

    python -m grpc_tools.protoc -I proto --python_out=stubs --pyi_out=stubs \\
        --grpc_python_out=stubs veilhash/v1/veilhash.proto
    PYTHONPATH=stubs python submit.py 127.0.0.1:7810 KEY CIPHERTEXT RESULT

For a server with TLS, set VEILHASH_CA and VEILHASH_TOKEN.
"""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

import grpc
from veilhash.v1 import veilhash_pb2 as api
from veilhash.v1.veilhash_pb2_grpc import VeilhashServiceStub

CHUNK_BYTES = 1 << 20


def chunks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while chunk := file.read(CHUNK_BYTES):
            yield chunk


def connect(address: str) -> grpc.Channel:
    if "VEILHASH_CA" not in os.environ:
        return grpc.insecure_channel(address)
    credentials = grpc.composite_channel_credentials(
        grpc.ssl_channel_credentials(Path(os.environ["VEILHASH_CA"]).read_bytes()),
        grpc.access_token_call_credentials(os.environ["VEILHASH_TOKEN"]),
    )
    return grpc.secure_channel(address, credentials)


def submission(key_id: str, ciphertext: Path) -> Iterator[api.SubmitJobRequest]:
    # The part starts empty, and the chunks that follow fill it.
    spec = api.JobSpec(key_id=key_id, parts=[api.Part(ciphertext=b"")])
    yield api.SubmitJobRequest(spec=spec)
    for chunk in chunks(ciphertext):
        yield api.SubmitJobRequest(chunk=api.PartChunk(part=0, data=chunk))


def main(address: str, key_file: Path, ciphertext: Path, result: Path) -> None:
    service = VeilhashServiceStub(connect(address))
    key = service.UploadKey(api.UploadKeyRequest(chunk=c) for c in chunks(key_file)).key
    job = service.SubmitJob(submission(key.id, ciphertext)).job
    for change in service.WatchJob(api.WatchJobRequest(job_id=job.id)):
        job = change.job
        print(f"{job.bootstraps_done}/{job.bootstraps} {job.detail}", file=sys.stderr)
    if job.state != api.JOB_STATE_SUCCEEDED:
        sys.exit(f"job {job.id} has no result: {job.detail}")
    pieces = service.FetchResult(api.FetchResultRequest(job_id=job.id))
    result.write_bytes(b"".join(piece.chunk for piece in pieces))


if __name__ == "__main__":
    if len(sys.argv) != 5:
        sys.exit(__doc__)
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]), Path(sys.argv[4]))
