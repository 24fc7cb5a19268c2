#!/usr/bin/env bash
# Builds the Python package's wheel, installs it in a fresh environment, and lints and tests it there.
# Any arguments go to pytest.
# shellcheck source=tests/scripts/common.sh
source "$(dirname "$0")/common.sh"

python3 -m venv "$work/python"
PATH=$work/python/bin:$PATH
pip_install() { pip install --quiet --disable-pip-version-check --no-compile "$@"; }
pip_install eth-abi 'eth-hash[pycryptodome]' maturin mypy pytest ruff

maturin build --release --manifest-path python/Cargo.toml --out "$work/wheels" 2>&1 | tee "$work/maturin.log"
# That would take minutes. python/Cargo.toml says how it is avoided.
expect "the workspace's build was reused" "" "$(grep -E 'Compiling (tfhe|veilhash-keys) ' "$work/maturin.log")"
pip_install --no-index "$work"/wheels/*.whl

source=$PWD/python
ruff check --no-cache "$source"
ruff format --no-cache --check "$source"
# From here, the installed package is the only one in sight.
cd "$work"
mypy --strict --package veilhash
python -m mypy.stubtest veilhash._native
VEILHASH_PROGRAMS=$bin PYTHONDONTWRITEBYTECODE=1 timeout 20m \
    pytest --quiet -p no:cacheprovider --basetemp "$work/tests" "$source/tests" "$@"
