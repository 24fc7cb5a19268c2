#!/usr/bin/env bash
# emulator.sh FOLDER: builds the emulator of NVIDIA's driver and of NVRTC 12 and 13 there. A program
# with that folder on its library path then finds a GPU. It needs g++.
set -euo pipefail
sources=$(realpath "$(dirname "$0")/../emulator")
mkdir -p "$1"
folder=$(realpath "$1")

compile="$(command -v g++) -std=c++20 -march=native -shared -fPIC -Wall -Wextra -Werror"
# The kernels are built when a program asks for them, whatever its environment.
kernels="PATH=/usr/bin:/bin $compile -O3 -Wno-unknown-pragmas -include '$sources/device.h' -Wl,--no-as-needed '$folder/libcuda.so'"
$compile -O3 "$sources"/{driver,threads}.cpp -Wl,-z,nodelete -o "$folder/libcuda.so"
$compile -DCOMPILE="\"$kernels\"" -DCACHE="\"$folder\"" "$sources/compiler.cpp" -o "$folder/libnvrtc.so.12"
cp "$folder"/libnvrtc.so.{12,13}
