#!/usr/bin/env bash
# Without its default features, the client library builds no server, worker, kernel or command-line parser.
set -euo pipefail
cd "$(dirname "$0")/../.."

crates=$(cargo tree --locked --package veilhash --no-default-features --edges normal --prefix none |
    cut --delimiter=' ' --fields=1,2 | LC_ALL=C sort --unique)
ours=$(grep --only-matching '^veilhash[a-z-]*' <<<"$crates" | xargs)
if [[ $ours != "veilhash veilhash-circuit veilhash-keys veilhash-proto veilhash-ring veilhash-runtime" ]]; then
    echo "FAILED: the library builds $ours" >&2
    exit 1
fi
if grep --extended-regexp '^(clap|cudarc|indicatif|object_store|sqlx|tracing-subscriber) ' <<<"$crates" >&2; then
    echo "FAILED: the library builds the crates above" >&2
    exit 1
fi

# The other members and the benchmarks' features are named, so that dependencies are as in the
# workspace's own lints and are not compiled again. Those left out would turn the defaults back on.
cargo clippy --release --locked --workspace --exclude=veilhash-{bench,python,tests} \
    --no-default-features --features tfhe/boolean,veilhash-circuit/custom-rounds --all-targets -- -D warnings
echo "ok: the library builds $(wc --lines <<<"$crates") crates"
