"""Digests in the clear, against eth-abi, eth-hash and hashlib."""

import hashlib
import random
import sqlite3

import pytest
from eth_abi import encode
from eth_abi.packed import encode_packed
from eth_hash.auto import keccak

from veilhash import InputError, MerkleTree, Message, Public, Rows, simulate

HELLO = Message.packed(["string"], ["hello"])


def elementary(rng):
    """A type's name, and a function that makes its values."""
    size = rng.randint(1, 32)
    top = 256**size

    def number(low, high):
        return lambda: rng.choice([low, 0, high - 1, rng.randrange(low, high)])

    def length():
        return rng.choice([0, 1, 31, 32, 33, 135, 136, 137])

    return rng.choice(
        [
            (f"uint{8 * size}", number(0, top)),
            (f"int{8 * size}", number(-top // 2, top // 2)),
            (f"bytes{size}", lambda: rng.randbytes(size)),
            ("bool", lambda: rng.random() < 0.5),
            ("address", lambda: rng.choice([rng.randbytes(20), "0x" + rng.randbytes(20).hex()])),
            ("bytes", lambda: rng.choice([bytes, bytearray])(rng.randbytes(length()))),
            ("string", lambda: "".join(rng.choices("a0x \0é字🙂", k=length()))),
        ]
    )


def nested(rng, depth=3):
    shape = rng.choice(["value", "value", "array", "fixed", "tuple"]) if depth else "value"
    if shape == "value":
        return elementary(rng)
    count = rng.randint(1, 3)
    if shape == "tuple":
        names, makers = zip(*(nested(rng, depth - 1) for _ in range(count)), strict=True)
        return f"({','.join(names)})", lambda: tuple(make() for make in makers)
    name, make = nested(rng, depth - 1)
    if shape == "fixed":
        return f"{name}[{count}]", lambda: [make() for _ in range(count)]
    return f"{name}[]", lambda: [make() for _ in range(rng.randint(0, 3))]


@pytest.mark.parametrize(
    ("form", "kind", "oracle"), [("abi", nested, encode), ("packed", elementary, encode_packed)]
)
def test_random_messages_and_rows(form, kind, oracle):
    for seed in range(1000):
        rng = random.Random(seed)
        types, makers = zip(*(kind(rng) for _ in range(rng.randint(1, 4))), strict=True)
        rows = [[make() for make in makers] for _ in range(2)]
        digests = [keccak(oracle(types, row)) for row in rows]
        assert simulate(getattr(Message, form)(types, rows[0])) == digests[0], seed
        assert simulate(getattr(Rows, form)(types, rows)) == digests, seed


def test_a_packed_arrays_elements_take_a_word_each():
    # Solidity pads them, and eth-abi's encode_packed does not.
    expected = keccak(b"\1" + encode(["uint16[2]"], [[7, 9]]))
    assert simulate(Message.packed(["bool", "uint16[]"], [True, Public([7, 9])])) == expected


@pytest.mark.parametrize("count", [1, 2, 3, 7, 1023, 1024, 1025, 2048])
def test_rows_and_their_tree_around_a_pages_end(count):
    digests = [keccak(encode(["uint32"], [number])) for number in range(count)]
    assert simulate(Rows.abi(["uint32"], zip(range(count)))) == digests

    tree = [None] * (count - 1) + [keccak(digest) for digest in reversed(digests)]
    for node in reversed(range(count - 1)):
        tree[node] = keccak(b"".join(sorted(tree[2 * node + 1 : 2 * node + 3])))
    assert simulate(MerkleTree(["uint32"], zip(range(count)))) == tree[0]


def test_a_databases_rows():
    database = sqlite3.connect(":memory:")
    database.row_factory = sqlite3.Row
    rows = Rows.packed(["uint8", "string"], database.execute("select 7, 'seven'"))
    assert simulate(rows) == [keccak(b"\7seven")]


def test_options():
    digest = keccak(b"hello")
    assert simulate(HELLO, slice=(12, 32)) == digest[12:]
    assert simulate(HELLO, slice=(12, 32), equals=digest[12:]) is True
    assert simulate(HELLO, algorithm="sha3-512") == hashlib.sha3_512(b"hello").digest()
    assert simulate(HELLO, algorithm="shake128", length=5) == hashlib.shake_128(b"hello").digest(5)
    assert simulate(Rows.packed(["string"], [["hi"], ["hello"]]), equals=digest) == [False, True]


def test_other_forms():
    digest = keccak(b"hello")
    assert simulate(Message.abi(["bytes32"], [HELLO])) == keccak(digest)
    assert simulate(Message.sorted(HELLO, bytes(32))) == keccak(bytes(32) + digest)
    assert simulate(Message.eip191("string", "é")) == keccak(
        "\x19Ethereum Signed Message:\n2é".encode()
    )
    assert simulate(Message.compare(["uint8", "uint8"], [1, 2])) is False
    assert simulate(Message.compare(["uint8"], [1]), equals=b"\1") is True


def bid(amount):
    types = {"Bid": [{"name": "amount", "type": "uint256"}]}
    document = {"types": types, "domain": {"chainId": 1}, "message": {"amount": amount}}
    return Message.typed_data(document)


def test_typed_data():
    def struct(signature, number):
        return keccak(keccak(signature) + encode(["uint256"], [number]))

    domain = struct(b"EIP712Domain(uint256 chainId)", 1)
    for amount in 7, 2**256 - 1:
        expected = keccak(b"\x19\x01" + domain + struct(b"Bid(uint256 amount)", amount))
        assert simulate(bid(amount)) == expected
    with pytest.raises(InputError, match="message.amount: it is not a valid uint256") as raised:
        simulate(bid(-4242))
    assert "4242" not in str(raised.value)
