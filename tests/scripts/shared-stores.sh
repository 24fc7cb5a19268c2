#!/usr/bin/env bash
# On a real PostgreSQL and a real S3 server: the tests of their faults, then the service's other tests
# again, to which any arguments go.
# shellcheck source=tests/scripts/common.sh
source "$(dirname "$0")/common.sh"

mkdir "$work/postgres" "$work/s3"
unprivileged=()
if ((EUID == 0)); then
    chown nobody "$work/postgres"
    unprivileged=(setpriv --reuid=nobody --regid=nogroup --clear-groups)
fi
"${unprivileged[@]}" initdb --username=test --auth=trust "$work/postgres" >"$work/initdb.log" 2>&1
start postgres "${unprivileged[@]}" postgres -D "$work/postgres" -h 127.0.0.1 -p 7832 -k ""
AWS_ACCESS_KEY_ID=test AWS_SECRET_ACCESS_KEY=test start s3 weed server -s3 -ip=127.0.0.1 -ip.bind=127.0.0.1 \
    -dir="$work/s3" -volume.max=0 -master.volumeSizeLimitMB=1024 -master.telemetry=false
eventually pg_isready -h 127.0.0.1 -p 7832
eventually curl --fail --aws-sigv4 aws:amz:us-east-1:s3 --user test:test -X PUT http://127.0.0.1:8333/veilhash

export VEILHASH_TEST_POSTGRES=postgres://test@127.0.0.1:7832 VEILHASH_TEST_S3=http://127.0.0.1:8333
cargo test --release --locked --workspace --test service -- --ignored shared_stores::
cargo test --release --locked --workspace --test service -- "$@"
