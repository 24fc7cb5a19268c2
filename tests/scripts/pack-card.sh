#!/usr/bin/env bash
# pack-card.sh NVRTC_FOLDER: puts all that card.sh needs into target/card, for a machine with a GPU
# but no Rust, network or NVRTC. NVRTC_FOLDER holds libnvrtc.so.12 and its built-ins.
nvrtc=$(realpath "${1:?name the folder that holds libnvrtc.so.12}") || exit
# shellcheck source=tests/scripts/common.sh
source "$(dirname "$0")/common.sh"

card=$(dirname "$bin")/card
limit=60000000

cp --dereference "$nvrtc"/libnvrtc{.so.12,-builtins.so.12.?} "$work"
cargo build --release --locked --workspace --bin veilhash-bench
# The benchmark acts as the program that it is named for. A sanitizer might resolve a symbolic link.
strip -o "$work/veilhash-bench" "$bin/veilhash-bench"
for name in veilhash veilhash-worker; do ln "$work/veilhash-bench" "$work/$name"; done

rm -rf "$card" && mkdir "$card"
tar --create --directory "$work" . | xz -2 --threads=0 >"$card/programs.tar.xz"
# Last, so that a folder that has the script is whole.
cp tests/scripts/{common,card}.sh "$card"
bytes=$(du --summarize --bytes "$card" | cut -f 1)
((bytes <= limit)) || { echo "$card takes $bytes bytes, and the limit is $limit" >&2 && exit 1; }
echo "$card takes $bytes bytes. Copy it to the machine with the GPU, and run its card.sh."
