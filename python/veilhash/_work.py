"""What there is to hash: a message, rows of them, or the rows' Merkle tree.

Types and values are given as to `eth_abi.encode`. A value is secret unless it is `Public`, so no
repr here shows one.
"""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Self, TypedDict, Unpack, final, overload

from . import _native
from ._errors import InputError

Algorithm = Literal[
    "keccak256",
    "sha3-224",
    "sha3-256",
    "sha3-384",
    "sha3-512",
    "shake128",
    "shake256",
    "sha256",
    "sm3",
]


class DigestOptions(TypedDict, total=False):
    """The keyword arguments that choose a result. By default it is the whole Keccak-256 digest."""

    algorithm: Algorithm
    length: int
    """A SHAKE digest's length in bytes."""
    slice: tuple[int, int]
    """Keeps only `digest[start:end]`. `(12, 32)` is an Ethereum address."""
    equals: bytes
    """Makes the result a `bool`: whether the digest, or its slice, equals these bytes."""


@final
@dataclass(frozen=True)
class Public:
    """A value, or a whole array or tuple, that the server may see."""

    value: object


@final
@dataclass(frozen=True)
class Encrypted:
    """A value that is encrypted already: by `SecretKey.encrypt`, a `PublicKey` or `tfhe-rs`."""

    ciphertext: bytes = field(repr=False)
    index: int | None = None
    """Which value of a list, from 0."""
    metadata: bytes | None = None
    """What a proven list's proof must hold for. The job then needs the option `crs`."""


@final
@dataclass(frozen=True)
class ResultOf:
    """The result of an earlier job under the same key, which need not have ended."""

    job_id: str
    index: int | None = None
    """Which of the job's rows, from 0."""


@dataclass(frozen=True, eq=False)
class _Work:
    form: str
    types: Sequence[str]
    values: object = field(repr=False)


@final
class Message(_Work):
    """One message. As a `bytes32` inside another, it stands for its Keccak-256 digest."""

    @classmethod
    def abi(cls, types: Sequence[str], values: Sequence[object]) -> Self:
        """Solidity's `abi.encode(values)`."""
        return cls("abi", types, values)

    @classmethod
    def packed(cls, types: Sequence[str], values: Sequence[object]) -> Self:
        """Solidity's `abi.encodePacked(values)`, which `Web3.solidity_keccak` hashes."""
        return cls("packed", types, values)

    @classmethod
    def sorted(cls, first: object, second: object) -> Self:
        """Two `bytes32`, the lesser first, as in OpenZeppelin's `MerkleProof`."""
        return cls("sorted", ["bytes32", "bytes32"], [first, second])

    @classmethod
    def eip191(cls, type: str, value: object) -> Self:
        """What `personal_sign` signs for a value, which is usually a `string` or `bytes`."""
        return cls("eip191", [type], [value])

    @classmethod
    def typed_data(cls, document: Mapping[str, object] | str) -> Self:
        """What `eth_signTypedData_v4` signs, from its JSON or a dictionary that `json` can write.

        So bytes are written as `"0x…"`. Each value of the message is secret, unless it is written
        as `{"public": VALUE}`.
        """
        if not isinstance(document, str):
            document = json.dumps(json.loads(json.dumps(document), parse_int=_exact_number))
        return cls("typed data", [], document)

    @classmethod
    def compare(cls, types: Sequence[str], values: Sequence[object]) -> Self:
        """Hashes nothing: whether two values are equal, or whether one is the option `equals`."""
        return cls("compare", types, values)


@final
class Rows(_Work):
    """Up to a million messages of the same types, in one job.

    `rows` may be any iterable. It is read while it is being sent, on the calling thread. An
    iterator, such as a generator or a cursor, serves one call.
    """

    @classmethod
    def abi(cls, types: Sequence[str], rows: Iterable[Sequence[object]]) -> Self:
        """Solidity's `abi.encode` of each row."""
        return cls("abi rows", types, _all_or_none(rows))

    @classmethod
    def packed(cls, types: Sequence[str], rows: Iterable[Sequence[object]]) -> Self:
        """Solidity's `abi.encodePacked` of each row."""
        return cls("packed rows", types, _all_or_none(rows))


@final
class MerkleTree(_Work):
    """OpenZeppelin's `StandardMerkleTree` of rows, with `sortLeaves: false`. It gives the root."""

    def __init__(self, types: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        super().__init__("tree", types, _all_or_none(rows))


Work = Message | Rows | MerkleTree


def as_work(work: object) -> Work:
    """Refuses a bare value in place of the work."""
    if not isinstance(work, Work):
        raise TypeError(
            f"work is a Message, Rows or a MerkleTree, not {type(work).__name__}; "
            'for plain bytes, use Message.packed(["bytes"], [value])'
        )
    return work


class _ReadOnce:
    """Refuses a second reading, in which a retry would hash only the rows that the first left."""

    def __init__(self, rows: Iterator[object]) -> None:
        self._unread = [rows]

    def __iter__(self) -> Iterator[object]:
        try:
            return self._unread.pop()
        except IndexError:
            raise InputError(
                "an earlier call has taken these rows' iterator; give a new one, or a list"
            ) from None


def _all_or_none(rows: Iterable[object]) -> Iterable[object]:
    return _ReadOnce(rows) if isinstance(rows, Iterator) else rows


def _exact_number(digits: str) -> object:
    """JSON's readers round large numbers. Unlike a string, ethers' form passes for no other type."""
    number = int(digits)
    return number if abs(number) < 2**53 else {"type": "BigNumber", "hex": hex(number)}


@overload
def simulate(work: Message | MerkleTree, **options: Unpack[DigestOptions]) -> bytes | bool: ...
@overload
def simulate(work: Rows, **options: Unpack[DigestOptions]) -> list[bytes | bool]: ...
def simulate(work: Work, **options: Unpack[DigestOptions]) -> bytes | bool | list[bytes | bool]:
    """What the service's result would decrypt to, computed in the clear with no key or server."""
    return _native.simulate(as_work(work), options)
