"""What does not fit is refused, with its place and without its value."""

import traceback

import pytest

from veilhash import Encrypted, InputError, MerkleTree, Message, Public, ResultOf, Rows, simulate

HELLO = Message.packed(["string"], ["hello"])
TYPO = "0x4242aAeb6053F3E94C9b9A09f33669435E7Ef1Be"


@pytest.mark.parametrize(
    ("kind", "value", "complaint"),
    [
        ("uint256", True, ": uint256 takes an int, not bool"),
        ("uint256", 4242.0, ": uint256 takes an int, not float"),
        ("uint256", "4242", ": uint256 takes an int, not str"),
        ("int8", None, ": int8 takes an int, not NoneType"),
        ("uint8", 256, ": uint8 takes an int from 0 to 2**8 - 1"),
        ("uint256", -4242, ": uint256 takes an int from 0 to 2**256 - 1"),
        ("int8", 128, ": int8 takes an int from -2**7 to 2**7 - 1"),
        ("int8", -129, ": int8 takes an int from -2**7 to 2**7 - 1"),
        ("bool", 1, ": bool takes a bool, not int"),
        ("string", b"4242", ": string takes a str, not bytes"),
        ("string", "4242\ud800", ": the str has a lone surrogate"),
        ("bytes", "0x4242", ": bytes takes bytes, not str"),
        ("bytes", [42, 42], ": bytes takes bytes, not list"),
        ("bytes32", b"4242", ": bytes32 takes 32 bytes, not 4"),
        ("address", 4242, ": address takes a str or bytes, not int"),
        ("address", b"4242", ": address takes 20 bytes, not 4"),
        ("address", "0x4242", ": it is not a valid address: give 0x and 40 hex digits"),
        ("address", TYPO, ": it is not a valid address: its mixed case fails the ERC-55 checksum"),
        ("uint8[]", b"4242", ": it takes a list or a tuple, not bytes"),
        ("string[]", "4242", ": it takes a list or a tuple, not str"),
        ("uint16[]", {4242}, ": it takes a list or a tuple, not set"),
        ("uint16[2]", [4242], ": the type uint16[2] takes 2 elements, not 1"),
        ("(bool,uint8[])", (True, Public([1, 4242])), "[1][1]: uint8 takes an int from"),
        ("uint8[]", Encrypted(b"4242"), ": uint8[] takes a ciphertext for each element"),
        ("uint8", Encrypted(b"4242", True), ": an index is an int, from 0"),
        ("uint8", ResultOf("job", -1), ": an index is an int, from 0"),
        ("uint8", Encrypted(b"4242", 0, "me"), ": metadata takes bytes, not str"),
        ("uint256[]", range(10**12), ": a message has at most 8192 parts"),
        ("uint8[][][]", [[[1] * 5000] * 2000] * 1000, "[0][1]: a message has at most 8192 parts"),
        ("uint256", HELLO, ": a digest is a bytes32, not uint256"),
    ],
)
def test_a_value(kind, value, complaint):
    message = Message.abi(["bool", kind], [True, value])
    with pytest.raises(InputError) as raised:
        simulate(message)
    assert str(raised.value).startswith("values[1]" + complaint)
    assert "4242" not in "".join(traceback.format_exception(raised.value)) + repr(message)


@pytest.mark.parametrize(
    ("work", "options", "complaint"),
    [
        (Message.abi("uint8", [1]), {}, "types: it takes a list or a tuple, not str"),
        (Message.abi(["uint7"], [1]), {}, 'unknown type "uint7"'),
        (Message.abi(["uint8"], [1, 2]), {}, "expected 1, one for each type, not 2"),
        (Message.packed(["bytes"], [bytes(131_073)]), {}, "the limit is 131072"),
        (Message.abi(["bytes32"], [ResultOf("job")]), {}, "needs every value in the clear"),
        (Message.abi(["bytes"], [Encrypted(b"junk")]), {}, "neither a Veilhash file nor"),
        (Rows.abi(["uint8"], []), {}, "from 1 to 1000000 rows"),
        (Rows.abi(["uint8"], [[1], [256]]), {}, r"row 2: values\[0\]: uint8 takes"),
        (Rows.abi(["string"], ["a", "b"]), {}, "row 1: values: it takes a list or a tuple"),
        (HELLO, {"algorithm": "md5"}, 'unknown algorithm "md5"'),
        (HELLO, {"slice": (0, 33)}, "slice"),
        (HELLO, {"slice": (-20, 32)}, "^slice: "),
        (HELLO, {"equals": "0x00"}, "equals: it takes bytes, not str"),
    ],
)
def test_work(work, options, complaint):
    with pytest.raises(InputError, match=complaint):
        simulate(work, **options)


def test_an_option_that_does_not_apply():
    with pytest.raises(TypeError, match='no option "algoritm"'):
        simulate(HELLO, algoritm="sha256")
    with pytest.raises(TypeError, match='no option "algorithm"'):
        simulate(MerkleTree(["bool"], [[True]]), algorithm="sha256")


def test_a_bare_value():
    with pytest.raises(TypeError, match="work is a Message, Rows or a MerkleTree, not str"):
        simulate("hello")


def test_an_iterator_is_read_once_and_a_list_again():
    once, again = (Rows.abi(["bool"], rows) for rows in (iter([[True]]), [[True]]))
    assert simulate(once) == simulate(again) == simulate(again)
    with pytest.raises(InputError, match="an earlier call has taken"):
        simulate(once)


def test_a_message_that_holds_itself():
    values = []
    values.append(Message.abi(["bytes32"], values))
    with pytest.raises(InputError, match="nests more than"):
        simulate(values[0])


def test_public_inside_public_without_end():
    value = 1
    for _ in range(20_000):
        value = Public(value)
    with pytest.raises(InputError, match="nests more than"):
        simulate(Message.abi(["uint8"], [value]))
