#!/usr/bin/env bash
# The CUDA back end without a GPU: NVRTC compiles the kernels, and an emulator runs their source.
# It needs a C++ compiler, and NVRTC 12.8 or later on the library path.
# shellcheck source=tests/scripts/common.sh
source "$(dirname "$0")/common.sh"

ignored_tests() { cargo test --release --locked --workspace --lib --test service -- --ignored "$@"; }

ignored_tests nvrtc_compiles

# Fibres jump between stacks, which a fortified longjmp refuses.
compile="$(command -v c++) -std=c++20 -O3 -march=native -shared -fPIC -U_FORTIFY_SOURCE -Wall -Wextra -Werror"
kernels="PATH=/usr/bin:/bin $compile -Wno-unknown-pragmas -include '$PWD/tests/emulator/device.h' -Wl,--no-as-needed '$work/libcuda.so'"
$compile -DCOMPILE="\"$kernels\"" -DCACHE="\"$work\"" tests/emulator/*.cpp -Wl,-z,nodelete -o "$work/libcuda.so"
ln -s libcuda.so "$work/libnvrtc.so"
LD_LIBRARY_PATH=$work ignored_tests tests::cuda:: emulated_gpu:: "$@"
