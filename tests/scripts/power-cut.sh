#!/usr/bin/env bash
# Cuts the power under the cluster's S3 server, which must keep every object that it acknowledged.
# Its disk is a loop device, whose image holds what has left the page cache. This needs root.
# shellcheck source=tests/scripts/common.sh
source "$(dirname "$0")/common.sh"

clean_up() { umount --lazy "$work/before" "$work/after" 2>/dev/null || true; }

# from_compose SERVICE FIELD: prints a list of the cluster's Compose file, with a NUL after each item.
from_compose() {
    POSTGRES_PASSWORD=test S3_SECRET=test docker-compose -f deploy/compose.yaml -f deploy/compose.cluster.yaml config --format json |
        python3 -c 'import json, sys
for item in json.load(sys.stdin)["services"][sys.argv[1]][sys.argv[2]]: print(item.replace("$$", "$"), end="\0")' "$@"
}
mapfile -d '' make_synchronous < <(from_compose s3-sync entrypoint)
mapfile -d '' serve < <(from_compose s3 command)

s3() { curl --silent --show-error --fail --aws-sigv4 aws:amz:us-east-1:s3 --user test:test "http://127.0.0.1:7863/$1" "${@:2}"; }
# boot DISK: mounts DISK.img, and starts the S3 server on it as Compose would.
boot() {
    mkdir "$work/$1"
    mount -o loop "$work/$1.img" "$work/$1"
    (cd "$work/$1" && "${make_synchronous[@]}")
    AWS_ACCESS_KEY_ID=test AWS_SECRET_ACCESS_KEY=test start "$1" weed "${serve[@]}" -dir="$work/$1" \
        -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -master.volumeSizeLimitMB=16 \
        -master.port=7860 -volume.port=7861 -filer.port=7862 -s3.port=7863 -s3.port.iceberg=0
}

truncate --size 1G "$work/before.img"
mkfs.ext4 -q "$work/before.img"
head -c 10M /dev/urandom >"$work/blob"
hash=$(sha256sum "$work/blob" | cut -d ' ' -f 1)
boot before
eventually s3 veilhash -X PUT
s3 veilhash/blob -X PUT --retry 10 --data-binary "@$work/blob" -H "x-amz-content-sha256: $hash" -H "content-type: application/octet-stream"
{ kill -KILL "${started[@]}" && wait "${started[@]}"; } 2>/dev/null || started=()
cp --sparse=always "$work/before.img" "$work/after.img"

boot after
eventually s3 ""
expect "an acknowledged object after a power cut" "$hash  -" "$(s3 veilhash/blob --retry 10 | sha256sum)"

# /dev/shm is a file system without the attribute.
memory=$(mktemp -d -p /dev/shm)
refusal=$(cd "$memory" && ! "${make_synchronous[@]}" 2>&1)
rmdir "$memory"
expect "a volume that cannot be synchronous is refused" 1 "$(grep -c 'cannot be made synchronous' <<<"$refusal")"
