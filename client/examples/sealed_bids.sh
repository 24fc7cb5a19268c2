#!/usr/bin/env bash
# A backend commits to sealed bids in a Merkle root, without being able to read any of them.
#
# Each party is a process with a folder of its own, and they share only a bulletin board:
# - the key's holder publishes keys, and decrypts the root;
# - bidders encrypt with the public key alone;
# - the backend hashes, and holds no secret.
#
# Run it with no arguments. It builds the programs, unless PROGRAMS names a folder that has them.
set -euo pipefail

# The holder keeps key/client.key. All else is public.
publish_keys() {
    veilhash keygen --parameters "${PARAMETERS:-tfhe-rs}" --batch >/dev/null
    cp key/{public,server,batch}.key "$board"
    veilhash key crs --bits "${PROOF_BITS:-320}" -o "$board/crs.bin"
}

# The salt keeps the amount from being guessed from the root. The proof is tied to the bidder's
# address, so nobody else can pass the bid off as their own.
bid() {
    local bidder=$1 amount=$2 salt
    salt=0x$(od -An -vtx1 -N32 /dev/urandom | tr -d ' \n')
    veilhash encrypt --public-key "$board/public.key" "uint64:$amount" "bytes32:$salt" \
        --crs "$board/crs.bin" --metadata "address:$bidder" -o "$board/$bidder.bid"
    echo "$bidder,$amount,$salt" >opening.csv
}

# The backend's service verifies each proof, and builds the tree under encryption.
commit() {
    start_service
    cd "$board"
    key=$(veilhash key upload server.key --public-key public.key --batch-key batch.key)
    echo bidder,amount,salt >bids.csv
    for file in *.bid; do echo "${file%.bid},@$file#0,@$file#1"; done >>bids.csv
    veilhash merkle --key "$key" --rows bids.csv --abi public:address=bidder uint64=amount bytes32=salt \
        --crs crs.bin --metadata address=bidder -o root.bin
}

# Once the bidders have opened their bids, anyone can compute the root in the clear.
root_of_open_bids() {
    cat <(echo bidder,amount,salt) "$town"/bidder-*/opening.csv |
        veilhash merkle --simulate --rows - --abi address=bidder uint64=amount bytes32=salt
}

auction() {
    as holder publish_keys
    echo "The holder has published its keys."

    as bidder-1 bid 0x1111111111111111111111111111111111111111 1500
    as bidder-2 bid 0x2222222222222222222222222222222222222222 2700
    as bidder-3 bid 0x3333333333333333333333333333333333333333 900
    echo "Three bids are sealed."

    as backend commit
    root=$(as holder veilhash decrypt "$board/root.bin")
    echo "The backend has committed to them, and the holder decrypts the root: $root"

    open_root=$(as anyone root_of_open_bids)
    [[ $root == "$open_root" ]] || { echo "But the open bids give $open_root." >&2 && exit 1; }
    echo "The open bids give the same root."
}

# as PARTY COMMAND...: runs in a new process, in that party's folder.
as() (
    mkdir -p "$town/$1" && cd "$town/$1"
    export VEILHASH_HOME=$PWD
    "${@:2}"
)

# Runs a coordinator and a worker until the party's process ends.
start_service() {
    export VEILHASH_SERVER=127.0.0.1:${PORT:-7890}
    local workers=127.0.0.1:${WORKER_PORT:-7891}
    trap 'jobs -p | xargs kill; wait' EXIT
    veilhash-server --data data --listen "$VEILHASH_SERVER" --worker-listen "$workers" --log-level warn &
    timeout 60 sh -c 'until veilhash status; do sleep 0.3; done' &>/dev/null
    veilhash-worker --coordinator "$workers" --log-level error &
}

if [[ ! -v PROGRAMS ]]; then
    cd "$(dirname "$0")/../.."
    cargo build --release --bin veilhash --bin veilhash-server --bin veilhash-worker
    PROGRAMS=${CARGO_TARGET_DIR:-target}/release
fi
PATH=$(realpath "$PROGRAMS"):$PATH
# Your own key, server and store stay out of it.
unset "${!VEILHASH_@}"

town=$(mktemp --directory)
trap 'rm -rf "$town"' EXIT
board=$town/board
mkdir "$board"
auction
