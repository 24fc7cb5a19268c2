#!/usr/bin/env bash
# Installs the committed programs from git and from packaged crates, and runs the main job with each
# outside the checkout. It rebuilds everything twice, so run it before a release.
# shellcheck source=tests/scripts/common.sh
source "$(dirname "$0")/common.sh"

repository=$PWD
export CARGO_TARGET_DIR=${bin%/release}
cargo install --quiet --locked --git "file://$repository" --root "$work/from-git" veilhash veilhash-server veilhash-worker

# The crates are not in a registry, so they find each other in one workspace. They are packaged into
# a new folder, because the usual one may hold crates that no longer exist.
cargo package --quiet --workspace --exclude=veilhash-{bench,python,tests} --no-verify --target-dir "$work"
mkdir "$work/crates"
for crate in "$work"/package/*.crate; do tar -xf "$crate" -C "$work/crates"; done
cd "$work/crates"
{
    printf '[workspace]\nresolver = "3"\nmembers = ["veilhash*"]\n[patch.crates-io]\n'
    for crate in veilhash*; do echo "${crate%-*}.path = \"$crate\""; done
} >Cargo.toml
cp "$repository/Cargo.lock" .
cargo build --quiet --release
install -D -t "$work/from-crates/bin" "$bin"/veilhash{,-server,-worker}

cd "$work"
expect "installed from git" "$hello" "$(from-git/bin/veilhash hash hello 2>/dev/null)"
start server from-crates/bin/veilhash-server --data data
start worker from-crates/bin/veilhash-worker
eventually from-crates/bin/veilhash status
expect "built from the packaged crates" "$hello" "$(from-crates/bin/veilhash hash hello --server 127.0.0.1:7810 2>/dev/null)"
