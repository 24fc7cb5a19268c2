#!/usr/bin/env bash
# Both Compose files, for real. It needs no registry: it makes its base image with debootstrap, and
# hands in programs that are built already.
# shellcheck source=tests/scripts/common.sh
source "$(dirname "$0")/common.sh"

TOOLS=$(dirname "$(dirname "$(command -v weed)")")
export TOOLS DOCKER_BUILDKIT=0 COMPOSE_PROJECT_NAME=veilhash-test POSTGRES_PASSWORD=test S3_SECRET=test
export RUNTIME_IMAGE=veilhash-test-base BUILD_IMAGE=veilhash-test-programs NVRTC_IMAGE=veilhash-test-nvrtc
files=(-f deploy/compose.yaml)
compose() { docker-compose --progress quiet "${files[@]}" "$@"; }
clean_up() {
    if (($1 != 0)); then compose logs --tail 15 >&2; fi
    compose down --volumes --timeout 1
}

if ! docker image inspect "$RUNTIME_IMAGE" >/dev/null 2>&1; then
    debootstrap --variant=minbase --include=ca-certificates,wget bookworm "$work/base" >/dev/null
    rm -rf "$work"/base/{var/cache/apt,var/lib/apt/lists,usr/share/{doc,locale,man}}
    install -d -o 65534 "$work/base/data" "$work/base/var/lib/postgresql/data"
    tar -C "$work/base" -c . | docker import - "$RUNTIME_IMAGE" >/dev/null
fi

# up SERVER WORKER COUNT: builds the images around these programs, and starts them.
up() {
    rm -rf "$work/programs"
    install --strip -D "$1" "$work/programs/out/veilhash-server"
    install --strip -D "$2" "$work/programs/out/veilhash-worker"
    printf 'FROM %s\nCOPY out /out\n' "$RUNTIME_IMAGE" >"$work/programs/Dockerfile"
    docker build --quiet --tag "$BUILD_IMAGE" "$work/programs" >/dev/null 2>"$work/build.log"
    compose build >"$work/build.log" 2>&1
    compose up --detach --wait --scale worker="$3" "${@:4}"
    rm -rf "$work/client"
    compose cp server:/secrets/client "$work"
    VEILHASH_TOKEN=$(<"$work/client/token")
    export VEILHASH_TOKEN VEILHASH_CA=$work/client/ca.pem
}

up "$bin/veilhash-server" "$bin/veilhash-worker" 4 worker
expect "a worker is not root" 10001 "$(compose exec -T worker id -u)"
expect "one coordinator, at the real parameters" "$hello" "$("$bin/veilhash" hash hello --server localhost:7810 2>/dev/null)"
compose down --volumes --timeout 1

# The GPU worker's image, which has no GPU here.
install -D -t "$work/nvrtc/nvrtc" "$TOOLS"/lib/libnvrtc{.so.12,-builtins.so.12.9}
printf 'FROM %s\nCOPY nvrtc /nvrtc\n' "$RUNTIME_IMAGE" >"$work/nvrtc/Dockerfile"
docker build --quiet --tag "$NVRTC_IMAGE" "$work/nvrtc" >/dev/null 2>"$work/build.log"
compose --profile gpu build gpu-worker >"$work/build.log" 2>&1
gpu_worker() { docker run --rm --network none "$@" "$COMPOSE_PROJECT_NAME-gpu-worker" check 2>&1; }
expect "the GPU worker misses its driver" 1 "$(gpu_worker | grep -c 'driver is missing')"
expect "the GPU worker has NVRTC" "" "$(gpu_worker --entrypoint true --env LD_PRELOAD=libnvrtc.so.12)"

# The faults run on toy parameters, with a message long enough to be interrupted.
toy_programs
files+=(-f deploy/compose.cluster.yaml -f tests/scripts/containers.yaml)
export VEILHASH_HOME=$work/toy-home VEILHASH_SERVER=localhost:7810,localhost:7820
up "$bin/veilhash-toy" "$bin/veilhash-toy" 1 worker server2
expect "two coordinators" "$hello" "$(veilhash hash hello 2>/dev/null)"
expect "the S3 server's files are all written synchronously" "" \
    "$(compose exec -T s3 find /data -type f -exec lsattr {} + | awk '$1 !~ /S/ { print } END { if (!NR) print "no files" }')"
head -c 1000 /dev/zero >"$work/message"
veilhash encrypt --file "$work/message" -o "$work/encrypted"
digest=$(veilhash hash --simulate --file "$work/message")

is_under_way() { veilhash jobs --json | grep -m1 '"bootstraps_done"' | grep -qv ': 0,'; }
fetched() { veilhash fetch "$1" -o - 2>/dev/null | veilhash decrypt -; }
# newest WORDS SERVICE...: the container of these services that logged those words last.
newest() { compose logs --timestamps --no-color "${@:2}" | grep "$1" | sort -t '|' -k 2 | tail -n 1 | awk '{ print ENVIRON["COMPOSE_PROJECT_NAME"] "-" $1 }'; }
# during WHAT COMMAND...: does it in the middle of a job, whose digest must still be right.
during() {
    job=$(veilhash submit "$work/encrypted")
    eventually is_under_way
    "${@:2}" >/dev/null
    expect "$1" "$digest" "$(fetched "$job")"
}
kill_the_busy_worker() { docker kill "$(newest computed worker)"; }
cut_the_busy_worker_off() {
    local worker
    worker=$(newest computed worker)
    docker network disconnect "${COMPOSE_PROJECT_NAME}_default" "$worker"
    sleep 8
    docker network connect "${COMPOSE_PROJECT_NAME}_default" "$worker"
}
kill_the_owner() { docker kill "$(newest "a job starts" server server2)"; }
has_workers() { [[ $(veilhash status --json | grep -c '"backend"') == "$1" ]]; }

during "a worker added" compose up --detach --no-recreate --no-deps --scale worker=3 worker
during "a worker killed" kill_the_busy_worker
during "a worker cut off and let back" cut_the_busy_worker_off
eventually has_workers 2
during "PostgreSQL restarted" compose restart --no-deps postgres
during "a coordinator of two killed" kill_the_owner

compose down --timeout 5
compose up --detach --wait worker server2
expect "an old result, after everything went down and up" "$digest" "$(fetched "$job")"
