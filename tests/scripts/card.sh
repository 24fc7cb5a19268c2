#!/usr/bin/env bash
# card.sh [FOLDER]: checks and times the CUDA back end on a real GPU, within ten minutes. FOLDER is
# what pack-card.sh made, by default this script's own. It needs the driver, xz and compute-sanitizer.
programs=$(realpath "${1:-$(dirname "$0")}")/programs.tar.xz
[[ -f $programs ]] || { echo "there is no $programs: pack-card.sh makes it" >&2 && exit 1; }
# shellcheck source=tests/scripts/common.sh
source "$(dirname "$0")/common.sh"

# It leaves time to kill the last step.
deadline=570
outcomes=()
failures=0

# step NAME SECONDS COMMAND...: the script goes on if it fails or hangs, as later steps may say why.
step() {
    local name=$1 begun=$SECONDS left=$((deadline - SECONDS)) status=0 outcome
    local limit=$(($2 < left ? $2 : left))
    printf '\n== %s (%ss)\n' "$name" "$SECONDS"
    if ((limit > 0)); then timeout --kill-after=5 "$limit" "${@:3}" </dev/null || status=$?; else status=124; fi
    case $status in
        0) outcome=ok ;;
        124) outcome="OUT OF TIME" ;;
        *) outcome="FAILED with status $status" ;;
    esac
    ((status == 0)) || failures=$((failures + 1))
    outcomes+=("$name: $outcome ($((SECONDS - begun))s)")
}

# The command falls back to the CPU, so its log must show that it did not.
one_hash() {
    set -euo pipefail
    veilhash hash hello --log-level=info 2>&1 | tee "$work/hash"
    grep --quiet --line-regexp "$hello" "$work/hash" || { echo "the digest is not $hello" && exit 1; }
    grep --quiet "backend=cuda" "$work/hash" || { echo "the hash did not run on a GPU" && exit 1; }
}
export -f one_hash
export hello work

tar --extract --no-same-owner --file "$programs" --directory "$work"
export PATH=$work:$PATH:/usr/local/cuda/bin
export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$work
# A step that is stopped leaves its files here.
export TMPDIR=$work

step "the check" 45 veilhash-worker check
step "one whole hash" 45 bash -c one_hash
step "the GPU's timings" 210 veilhash-bench gpu
# The check's rotations are short, and it launches every kernel in every shape.
for tool in memcheck initcheck synccheck racecheck; do
    step "$tool" 60 compute-sanitizer --tool "$tool" --error-exitcode 1 "$work/veilhash-worker" check
done
step "the CPU's timings" "$deadline" veilhash-bench threads batch

printf '\n== summary (%ss)\n' "$SECONDS"
printf '%s\n' "${outcomes[@]}"
((failures == 0))
