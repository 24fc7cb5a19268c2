"""Runs the manual's examples. They are also the tests that hash really encrypted values."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from eth_abi import encode
from eth_hash.auto import keccak

from veilhash import Encrypted, Message, RefusedError

MANUAL = (Path(__file__).parents[2] / "docs/python.md").read_text()
EXAMPLES = "\n".join(re.findall(r"^```python\n(.*?)^```", MANUAL, re.DOTALL | re.MULTILINE))


def test_the_examples_give_ethereums_digests(server, tmp_path, monkeypatch, capsys):
    server.add_worker()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("VEILHASH_SERVER", server.url)
    monkeypatch.setenv("VEILHASH_TOKEN", server.token)
    monkeypatch.setenv("VEILHASH_CA", str(server.ca))
    (tmp_path / "examples.py").write_text(EXAMPLES)
    got = runpy.run_path("examples.py")

    values = [got["bidder"], 10**18, got["salt"]]
    assert got["commitment"] == keccak(encode(["address", "uint256", "bytes32"], values))
    digests = [keccak(encode(got["types"], row)) for row in got["airdrop"]]
    assert got["digests"] == digests
    assert capsys.readouterr().out.endswith("succeeded 100%\n")
    assert got["root"] == keccak(b"".join(sorted(map(keccak, digests))))
    assert got["sealed_bid"] == keccak(encode(["uint256", "bytes32"], [500, got["salt"]]))

    stolen = Message.abi(["uint64"], [Encrypted(got["bid"], 0, metadata=b"another sender")])
    with pytest.raises(RefusedError, match="proof"):
        got["client"].submit(got["key_id"], stolen, crs=got["crs"])


def test_the_examples_are_well_typed(tmp_path):
    (tmp_path / "examples.py").write_text(EXAMPLES)
    subprocess.run([sys.executable, "-m", "mypy", "--strict", tmp_path / "examples.py"], check=True)
