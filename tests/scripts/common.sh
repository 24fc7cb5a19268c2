# Sourced by the scripts beside it. They run from the repository's root, after a release build,
# with the programs that .ci/run installs on the PATH.
# shellcheck shell=bash disable=SC2034
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."

bin=$(realpath --canonicalize-missing "${CARGO_TARGET_DIR:-target}/release")
hello=0x1c8aff950685c2ed4bc3174f3472287b56d9517b9c948127319a09a7a36deac8
work=$(mktemp -d)
chmod 755 "$work"
export VEILHASH_HOME=$work/home
started=()

finish() {
    local status=$?
    if declare -F clean_up >/dev/null; then clean_up "$status"; fi
    if ((status != 0)); then tail -n 15 "$work"/*.log >&2 2>/dev/null || true; fi
    if ((${#started[@]} > 0)); then { kill -KILL "${started[@]}" && wait "${started[@]}"; } 2>/dev/null || true; fi
    rm -rf "$work"
}
trap finish EXIT

# start NAME COMMAND...: runs until the script ends.
start() {
    "${@:2}" >"$work/$1.log" 2>&1 &
    started+=($!)
}

# eventually COMMAND...: waits up to three minutes for it to succeed.
eventually() {
    local deadline=$((SECONDS + 180))
    until "$@" >/dev/null 2>&1; do
        ((SECONDS < deadline)) || { echo "gave up waiting for: $*" >&2 && return 1; }
        sleep 0.3
    done
}

# expect WHAT EXPECTED ACTUAL
expect() {
    [[ $3 == "$2" ]] || { echo "FAILED: $1: expected $2, got $3" >&2 && return 1; }
    echo "ok: $1 (${SECONDS}s)"
}

# Puts the three programs on the PATH, on toy parameters.
toy_programs() {
    mkdir "$work/toy"
    for name in veilhash veilhash-server veilhash-worker; do ln -s "$bin/veilhash-toy" "$work/toy/$name"; done
    PATH=$work/toy:$PATH
}
