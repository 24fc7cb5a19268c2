#!/usr/bin/env bash
# Lints and type-checks the Python example, and runs it over TLS on toy parameters.
# shellcheck source=tests/scripts/common.sh
source "$(dirname "$0")/common.sh"

python3 -m venv "$work/python"
"$work/python/bin/pip" install --quiet --disable-pip-version-check grpcio grpcio-tools mypy mypy-protobuf ruff types-grpcio
PATH=$work/python/bin:$PATH
mkdir "$work/stubs"
python -m grpc_tools.protoc -I proto --python_out="$work/stubs" --mypy_out="$work/stubs" \
    --grpc_python_out="$work/stubs" --mypy_grpc_out="$work/stubs" veilhash/v1/veilhash.proto
ruff check --no-cache client/examples
ruff format --no-cache --check client/examples/submit.py
MYPYPATH=$work/stubs mypy --strict --follow-imports=silent --cache-dir=/dev/null client/examples/submit.py

toy_programs
export VEILHASH_DATA=$work/data VEILHASH_CA=$work/secrets/client/ca.pem
veilhash-server init "$work/secrets"
start server veilhash-server --tls "$work/secrets/server"
start worker veilhash-worker --coordinator localhost:7811 --token-file "$work/secrets/worker/token"
VEILHASH_TOKEN=$(<"$work/secrets/client/token")
export VEILHASH_TOKEN
eventually veilhash status --server localhost:7810

veilhash keygen >/dev/null
veilhash encrypt hello -o "$work/hello"
PYTHONPATH=$work/stubs python client/examples/submit.py localhost:7810 "$VEILHASH_HOME/key/evaluation.key" "$work/hello" "$work/digest"
expect "the Python example" "$hello" "$(veilhash decrypt "$work/digest")"
