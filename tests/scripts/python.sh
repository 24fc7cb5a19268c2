#!/usr/bin/env bash
# Lints and type-checks the Python example, and runs it over TLS on toy parameters.
# shellcheck source=tests/scripts/python-setup.sh
source "$(dirname "$0")/python-setup.sh"

install_python mypy mypy-protobuf ruff types-grpcio
make_stubs --mypy_out="$work/stubs" --mypy_grpc_out="$work/stubs"
ruff check --no-cache client/examples
ruff format --no-cache --check client/examples/submit.py
MYPYPATH=$work/stubs PYTHONPATH='' mypy --strict --follow-imports=silent --cache-dir=/dev/null client/examples/submit.py

encrypt_hello
export VEILHASH_DATA=$work/data VEILHASH_CA=$work/secrets/client/ca.pem VEILHASH_SERVER=localhost:7846
veilhash-server init "$work/secrets"
VEILHASH_TOKEN=$(<"$work/secrets/client/token")
export VEILHASH_TOKEN
start_server() {
    start server veilhash-server --tls "$work/secrets/server" --listen 127.0.0.1:7846 --worker-listen 127.0.0.1:7847
    server=$!
    eventually veilhash status
}
start_server

key=$VEILHASH_HOME/key/evaluation.key
# complaint KEY CIPHERTEXT RESULT: prints what the example says, if it fails.
complaint() { ! python client/examples/submit.py "$VEILHASH_SERVER" "$@" 2>&1; }
expect "a secret key is not sent" "$VEILHASH_HOME/key/secret.key is a secret key, which must not leave this machine" \
    "$(complaint "$VEILHASH_HOME/key/secret.key" "$work/hello" "$work/digest")"
expect "the key is not overwritten" "the result would overwrite $key" "$(complaint "$key" "$work/hello" "$key")"
expect "a missing file" "[Errno 2] No such file or directory: 'missing'" "$(complaint "$key" missing "$work/digest")"
expect "a wrong token" UNAUTHENTICATED "$(VEILHASH_TOKEN=wrong complaint "$key" "$work/hello" "$work/digest" | cut -d: -f1)"

start_example "$VEILHASH_SERVER"
kill "$server"
wait "$server"
start_server
start worker veilhash-worker --coordinator localhost:7847 --token-file "$work/secrets/worker/token"
wait "$example"
expect "the example, across a restart of the server" "$hello" "$(veilhash decrypt "$work/digest")"
