"""Keccak-256, SHA-3, SHA-256 and SM3 on encrypted data.

Describe what to hash with a `Message`, `Rows` or a `MerkleTree`. A `Client` has the service hash
it under a `Key`, and `simulate` gives the same result in the clear.
"""

import pkgutil

from ._client import Client, JobOptions
from ._errors import (
    Error,
    InputError,
    NoResultError,
    RefusedError,
    UnreachableError,
    WrongResultError,
)
from ._keys import Key, PublicKey, SecretKey, generate_batch_key
from ._native import VERSION as __version__
from ._replies import Job, Status, UploadedKey, Worker
from ._work import DigestOptions, Encrypted, MerkleTree, Message, Public, ResultOf, Rows, simulate

__all__ = [
    "Client",
    "DigestOptions",
    "Encrypted",
    "Error",
    "InputError",
    "Job",
    "JobOptions",
    "Key",
    "MerkleTree",
    "Message",
    "NoResultError",
    "Public",
    "PublicKey",
    "RefusedError",
    "ResultOf",
    "Rows",
    "SecretKey",
    "Status",
    "UnreachableError",
    "UploadedKey",
    "Worker",
    "WrongResultError",
    "__version__",
    "generate_batch_key",
    "simulate",
]

# The modules that protoc makes of the gRPC API are `veilhash.v1`, which this package would hide.
__path__ = pkgutil.extend_path(__path__, __name__)
