#!/usr/bin/env bash
# The CUDA back end without a GPU: NVRTC compiles the kernels, and an emulator runs their source.
# It needs g++, and NVRTC 12.8 or later on the library path.
# shellcheck source=tests/scripts/common.sh
source "$(dirname "$0")/common.sh"

ignored_tests() { cargo test --release --locked --workspace --tests -- --ignored "$@"; }

tests/scripts/emulator.sh "$work" &
emulator=$!
ignored_tests nvrtc_compiles
wait "$emulator"
LD_LIBRARY_PATH=$work ignored_tests tests::cuda:: emulated_gpu:: "$@"
