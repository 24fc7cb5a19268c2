"""Keys, and encrypting and decrypting with them."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Literal, Self

from . import _native

StrPath = str | PathLike[str]
Format = Literal["uint", "list", "halves"]


class SecretKey:
    """A secret key, from the contents of a native `secret.key` or a `tfhe-rs` `client.key`."""

    def __init__(self, file: bytes) -> None:
        self._secret = _native.SecretKey(file)

    @property
    def parameters(self) -> str:
        """The name of its parameter set."""
        return self._secret.parameters()

    def encrypt(self, type: str, value: object) -> bytes:
        """Encrypts one value under a native key, for `Encrypted`. The type and length show."""
        return self._secret.encrypt(type, value)

    def decrypt(self, result: bytes) -> bytes | bool:
        """Gives a digest, a comparison's outcome, or a value's packed bytes."""
        return self._secret.decrypt(result)

    def decrypt_rows(self, result: bytes | StrPath, format: Format = "uint") -> list[bytes | bool]:
        """Gives each row's value, from the result of `Rows` or the path of its file.

        `format` is needed only for a job that had `format="halves"`.
        """
        return self._secret.decrypt_rows(result, format)

    def __repr__(self) -> str:
        return f"<SecretKey {self.parameters}>"


class Key(SecretKey):
    """The key in a folder that is laid out as the `veilhash` command's `--home` is."""

    home: Path
    id: str
    """What a server calls the key."""

    def __init__(self, home: StrPath) -> None:
        """Loads the folder's key, or raises `FileNotFoundError`."""
        self.home = Path(home).absolute()
        self._home = _native.Home(self.home)
        self._secret = self._home.secret_key()
        self.id = self._home.key_id()

    @classmethod
    def generate(
        cls,
        home: StrPath,
        parameters: Literal["fast", "compact", "shared", "tfhe-rs"] = "fast",
        *,
        batch: bool = False,
    ) -> Self:
        """Makes a key, and with `batch` its batch key, and saves them for this user alone.

        It never replaces a key, but raises `FileExistsError`.
        """
        _native.Home(Path(home).absolute()).generate(parameters)
        key = cls(home)
        if batch:
            key.add_batch_key()
        return key

    def add_batch_key(self) -> None:
        """Saves a batch key beside the key, unless it has one. Upload the key again to use it."""
        self._home.generate_batch_key()

    def __repr__(self) -> str:
        return f"<Key {self.id} {self.parameters}>"


def generate_batch_key(
    home: StrPath, client_key: SecretKey, *, server_key: StrPath | None = None
) -> Path:
    """Saves the batch key of a `tfhe-rs` key that is kept elsewhere, and gives the file's path.

    `home` must hold no other key. With the path of its `server_key`, a server refuses the batch key
    for any other.
    """
    return _native.Home(home).generate_batch_key_from(client_key._secret, server_key)


class PublicKey:
    """The `public.key` of a `tfhe-rs` key, with which anyone can encrypt.

    With the contents of a `crs`, it also proves that it knows what it encrypts.
    """

    def __init__(self, file: bytes, *, crs: bytes | None = None) -> None:
        self._key = _native.PublicKey(file, crs)

    def encrypt(
        self, types: Sequence[str], values: Sequence[object], *, metadata: bytes | None = None
    ) -> bytes:
        """Encrypts values into one list, of which `Encrypted(list, index)` names each.

        A proof holds only for its `metadata`, such as the sender's address.
        """
        return self._key.encrypt(types, values, metadata)

    def generate_crs(self, bits: int) -> bytes:
        """Makes a CRS under which one proof covers `bits`. Its maker could forge proofs."""
        return self._key.generate_crs(bits)
