#!/usr/bin/env bash
# The shipped programs and the examples, encrypted at the real parameters, across real processes.
# shellcheck source=tests/scripts/common.sh
source "$(dirname "$0")/common.sh"

start server "$bin/veilhash-server" --data "$work/data"
start worker-1 "$bin/veilhash-worker" --threads 1
start worker-2 "$bin/veilhash-worker" --threads 1
eventually "$bin/veilhash" status

expect "reflection" veilhash.v1.VeilhashService "$(grpcurl -plaintext 127.0.0.1:7810 list | grep veilhash)"
expect "health" 1 "$(grpcurl -plaintext 127.0.0.1:7810 grpc.health.v1.Health/Check | grep -c '"SERVING"')"
expect "the library's example, on two workers" "$hello" "$("$bin/examples/hello")"

# These circuits are too narrow to share out, so they run side by side.
"$bin/veilhash" keygen --parameters compact >/dev/null
"$bin/veilhash" encrypt abc -o "$work/abc"
"$bin/veilhash" key upload >/dev/null
declare -A jobs digests=(
    [sha256]=0xba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad
    [sm3]=0x66c7f0f462eeedd9d1f2d46bdc10e4e24167c4875cf2f7a2297da02b8f4ba8e0
)
for algorithm in sha256 sm3; do jobs[$algorithm]=$("$bin/veilhash" submit "$work/abc" --algorithm "$algorithm"); done
for algorithm in sha256 sm3; do
    expect "$algorithm" "${digests[$algorithm]}" "$("$bin/veilhash" fetch "${jobs[$algorithm]}" -o - 2>/dev/null | "$bin/veilhash" decrypt -)"
done

# More than 16 rows, so that the state takes several ciphertexts.
"$bin/veilhash" keygen --batch >/dev/null
seq 20 >"$work/lines"
expect "20 rows on the batch engine" "$("$bin/veilhash" hash --lines "$work/lines" --simulate)" \
    "$("$bin/veilhash" hash --lines "$work/lines" --engine batch --server 127.0.0.1:7810)"

# The service's tests run its other cases, on toy parameters.
"$bin/examples/contracts" http://127.0.0.1:7810 slot
"$bin/examples/tfhe_backend"
