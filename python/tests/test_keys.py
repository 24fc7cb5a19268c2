import pickle
import subprocess
import sys

import pytest
from conftest import PROGRAMS

from veilhash import InputError, Key, PublicKey, SecretKey, generate_batch_key


def test_the_command_shares_a_key(key, tmp_path):
    (tmp_path / "value").write_bytes(key.encrypt("int16", -2))
    command = [PROGRAMS / "veilhash", "--home", key.home, "decrypt", tmp_path / "value"]
    assert subprocess.check_output(command) == b"0xfffe\n"


def test_a_key_is_saved_in_private_and_never_replaced(key):
    path = key.home / "key/secret.key"
    assert path.stat().st_mode & 0o077 == 0
    with pytest.raises(FileExistsError):
        Key.generate(key.home)
    assert Key(key.home).id == key.id
    assert SecretKey(path.read_bytes()).decrypt(key.encrypt("string", "hi")) == b"hi"


def test_a_key_does_not_show_its_secret(key):
    assert repr(key) == f"<Key {key.id} compact>"
    with pytest.raises(TypeError):
        pickle.dumps(key)


def test_what_is_missing_or_damaged(key, tmp_path):
    with pytest.raises(FileNotFoundError, match="there is no key in"):
        Key(tmp_path)
    with pytest.raises(InputError, match='no parameter set named "toy"'):
        Key.generate(tmp_path, "toy")
    with pytest.raises(InputError, match="damaged"):
        key.decrypt(key.encrypt("bool", True)[:-1])
    with pytest.raises(InputError, match="the limit is 131072"):
        key.encrypt("bytes", bytes(1 << 20))
    with pytest.raises(FileNotFoundError) as raised:
        key.decrypt_rows(tmp_path / "missing")
    assert raised.value.filename == str(tmp_path / "missing")
    with pytest.raises(InputError, match="expected"):
        key.decrypt_rows(key.encrypt("bytes", bytes(100)))


def test_a_list_under_a_public_key(holder, public_key):
    values = public_key.encrypt(["int16", "bool", "string"], [-2, True, "hi"])
    secret = SecretKey((holder.home / "key/client.key").read_bytes())
    assert secret.decrypt_rows(values) == [b"\xff\xfe", True, b"hi"]
    assert repr(secret) == "<SecretKey tfhe-rs>"
    with pytest.raises(InputError, match=r"values\[0\]: uint8 takes an int from"):
        public_key.encrypt(["uint8"], [256])
    with pytest.raises(InputError, match="a proof takes both"):
        public_key.encrypt(["uint8"], [1], metadata=b"me")


def test_a_batch_key_for_a_secret_that_is_kept_elsewhere(server, holder, tmp_path):
    secret = SecretKey((holder.home / "key/client.key").read_bytes())
    server_key = holder.home / "key/server.key"
    batch_key = generate_batch_key(tmp_path / "batch", secret, server_key=server_key)
    assert list(batch_key.parent.iterdir()) == [batch_key]
    with server.connect() as client:
        client.upload_key_file(server_key, batch_key=batch_key)
        assert [each.has_batch_key for each in client.list_keys()] == [True]


def test_a_key_of_the_wrong_kind(key, holder, tmp_path):
    with pytest.raises(InputError, match="its PublicKey encrypts"):
        holder.encrypt("uint8", 1)
    with pytest.raises(InputError, match="ClientKey"):
        PublicKey((holder.home / "key/client.key").read_bytes())
    with pytest.raises(InputError, match="takes a tfhe-rs key"):
        generate_batch_key(tmp_path, key)
    with pytest.raises(FileExistsError):
        generate_batch_key(key.home, holder)


def test_the_grpc_apis_modules_are_not_hidden(tmp_path):
    (tmp_path / "veilhash/v1").mkdir(parents=True)
    (tmp_path / "veilhash/v1/veilhash_pb2.py").touch()
    program = "from veilhash import Client; from veilhash.v1 import veilhash_pb2"
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
