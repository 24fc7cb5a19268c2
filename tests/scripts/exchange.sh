#!/usr/bin/env bash
# Exchanges keys, inputs and results with earlier versions of the tfhe crate, in both directions.
# It is not part of CI, as each version takes minutes to build.
#
# Usage: exchange.sh [toy|real [VERSION...]]
# EXCHANGE_TARGET names the folder that keeps the builds.
# shellcheck source=tests/scripts/common.sh
source "$(dirname "$0")/common.sh"

parameters=${1:-toy}
versions=("${@:2}")
# Zama's mainnet made its keys with the first.
((${#versions[@]} > 0)) || versions=(1.4.0-alpha.3 1.6.5)
target=$(realpath --canonicalize-missing "${EXCHANGE_TARGET:-$bin/../exchange}")
export VEILHASH_SERVER=127.0.0.1:7874
proof=(--crs crs.bin --metadata 'string:a contract and its user')

case $parameters in
toy) toy_programs && profile=dev own_set=toy-tfhe-rs ;;
real) PATH=$bin:$PATH profile=release own_set=tfhe-rs ;;
*) echo "usage: exchange.sh [toy|real [VERSION...]]" >&2 && exit 2 ;;
esac

# build VERSION: the program `network`, on that version of the crate.
build() {
    local copy=$target/$1 features=
    [[ $1 == 1.4.* ]] || features=compression-enum
    mkdir -p "$copy"
    cp --recursive tests/scripts/exchange/. "$copy"
    cargo add --quiet --manifest-path "$copy/Cargo.toml" "tfhe@=$1"
    cargo build --manifest-path "$copy/Cargo.toml" --profile "$profile" --features "$features" --target-dir "$target"
    cp "$target/${profile/dev/debug}/network" "$copy"
}

network() { "$target/$version/network" "$@"; }

# result FILE ARGUMENT...: runs a job under the network's key, and fetches its result.
result() {
    local job
    job=$(veilhash submit --key "$key" "${@:2}")
    veilhash fetch "$job" -o "$1"
}

# word NUMBER: as the network prints a FheUint256.
word() { printf '0x%064x' "$1"; }

# What a backend of Zama's network does.
stored_and_proven_values() {
    local digest
    digest=$(veilhash hash --simulate --abi uint64:1000 uint256:3)
    result digest.bin --format list --abi uint64:@stored.bin public:uint256:3
    expect "$version reads our list" "$digest" "$(network read list digest.bin)"

    digest=$(veilhash hash --simulate --abi bool:true uint64:2000)
    result digest.bin --format list --abi bool:@proven.bin#0 uint64:@proven.bin#1 "${proof[@]}"
    expect "$version's proof and client key serve here" "$digest" "$(veilhash decrypt digest.bin --client-key client.key)"
}

other_results() {
    local message=(--abi uint64:@compact.bin#1) digest digests
    digest=$(veilhash hash --simulate --abi uint64:2000)
    result digest.bin "${message[@]}"
    expect "$version reads our FheUint256" "$digest" "$(network read uint digest.bin)"
    result digest.bin "${message[@]}" --format halves
    expect "$version reads our halves" "$digest" "$(network read halves digest.bin)"
    result digest.bin "${message[@]}" --equals "$digest"
    expect "$version reads our FheBool" true "$(network read bool digest.bin)"

    veilhash keygen --batch --from client.key -o batch.key
    veilhash key upload server.key --public-key public.key --batch-key batch.key >/dev/null
    printf '%s\n' value @stored.bin @compact.bin#1 >rows.csv
    digests=$(printf '%s\n' value 1000 2000 | veilhash hash --simulate --rows - --abi uint64=value)
    for engine in gates batch; do
        for format in uint list; do
            result digests.bin --rows rows.csv --abi uint64=value --engine "$engine" --format "$format"
            expect "$version reads our rows from $engine as $format" "$digests" "$(network read "$format" digests.bin)"
        done
    done
}

our_inputs() {
    veilhash encrypt --public-key public.key uint256:3000 -o ours.bin
    expect "$version reads our compact list" "$(word 3000)" "$(network read compact ours.bin)"

    # Later versions hash a proof's transcript in another way, and have no call for the earlier one.
    local expected
    expected=$(word 4000)
    [[ $version != 1.4.* ]] || expected=refused
    veilhash encrypt --public-key public.key uint256:4000 -o ours.bin "${proof[@]}"
    expect "$version, given our proof: $expected" "$expected" "$(network read proven ours.bin || echo refused)"
}

# One field of a public key has a version that 1.4 does not know.
our_public_key() {
    local expected=$'true\n0x00000000000007d0'
    [[ $version != 1.4.* ]] || expected=refused
    expect "$version, given our public key: ${expected//$'\n'/ }" "$expected" \
        "$(network encrypt "$VEILHASH_HOME/key/public.key" theirs.bin && veilhash decrypt theirs.bin || echo refused)"
}

for version in "${versions[@]}"; do build "$version"; done

start server veilhash-server --data "$work/data" --listen "$VEILHASH_SERVER" --worker-listen 127.0.0.1:7875
start worker veilhash-worker --coordinator 127.0.0.1:7875
eventually veilhash status
veilhash keygen --parameters "$own_set" >/dev/null

for version in "${versions[@]}"; do
    mkdir "$work/$version" && cd "$work/$version"
    network setup "$parameters"
    key=$(veilhash key upload server.key --public-key public.key)
    stored_and_proven_values
    # A form is the same under any parameters, and a real hash takes minutes.
    [[ $parameters == real ]] || other_results
    our_inputs
    our_public_key
done
