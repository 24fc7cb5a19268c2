# Sourced, in place of common.sh, by the scripts that run the Python example.
# shellcheck shell=bash source=tests/scripts/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

# install_python [PACKAGE...]: puts a Python with grpcio and these packages on the PATH.
install_python() {
    python3 -m venv "$work/python"
    PATH=$work/python/bin:$PATH
    pip install --quiet --disable-pip-version-check --no-compile grpcio grpcio-tools "$@"
}

# make_stubs [OPTION...]: generates the API's Python modules, with these further options of protoc.
make_stubs() {
    mkdir "$work/stubs"
    export PYTHONPATH=$work/stubs
    python -m grpc_tools.protoc -I proto --python_out="$work/stubs" --grpc_python_out="$work/stubs" "$@" \
        veilhash/v1/veilhash.proto
}

# Makes a toy key, and encrypts "hello" under it into $work/hello.
encrypt_hello() {
    toy_programs
    veilhash keygen >/dev/null
    veilhash encrypt hello -o "$work/hello"
}

# start_example ADDRESS: has submit.py hash $work/hello into $work/digest, in the process $example.
start_example() {
    start example python client/examples/submit.py "$1" "$VEILHASH_HOME/key/evaluation.key" "$work/hello" "$work/digest"
    # shellcheck disable=SC2034
    example=$!
    eventually grep -q 'waiting for a worker' "$work/example.log"
}
