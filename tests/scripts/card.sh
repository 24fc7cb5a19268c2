#!/usr/bin/env bash
# Checks and times the CUDA back end on a real GPU. It needs NVRTC and compute-sanitizer.
# Given a folder that holds veilhash-worker and veilhash-bench, it needs no Rust.
programs=${1:+$(realpath "$1")}
# shellcheck source=tests/scripts/common.sh
source "$(dirname "$0")/common.sh"

if [[ -z $programs ]]; then
    cargo build --release --locked --workspace --bins
    cargo test --release --locked --workspace --lib -- --ignored tests::cuda::
    programs=$bin
fi
"$programs/veilhash-worker" check
"$programs/veilhash-bench" gpu threads

# The check's rotations are short, and it launches every kernel in every shape.
for tool in memcheck initcheck synccheck racecheck; do
    compute-sanitizer --tool "$tool" --error-exitcode 1 "$programs/veilhash-worker" check
done
