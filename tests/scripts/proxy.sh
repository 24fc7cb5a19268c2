#!/usr/bin/env bash
# Watches a job through nginx for longer than nginx's default timeouts, on toy parameters.
# It sleeps for over a minute, and has ports of its own so that it can run beside the other scripts.
# shellcheck source=tests/scripts/python-setup.sh disable=SC2119
source "$(dirname "$0")/python-setup.sh"

install_python
make_stubs
encrypt_hello
# nginx's workers run as another user.
VEILHASH_ALLOW_OTHER_USERS=true start server veilhash-server --data "$work/data" \
    --listen 127.0.0.1:7850 --worker-listen 127.0.0.1:7851
veilhash-server init "$work/secrets" --data "$work/unused" 2>/dev/null

# The documented proxy stands in front of a second one, as a load balancer does in front of an ingress.
# Next to the coordinator, its HTTP/2 pings would keep even a silent watch open.
documented=$(sed -n '/^server {/,/^}/p' docs/deployment.md |
    sed "s| 443 | 127.0.0.1:7853 |; s|:7810|:7852|; s|/etc/veilhash|$work/secrets/server|")
cat >"$work/nginx.conf" <<NGINX
daemon off;
pid $work/nginx.pid;
error_log stderr;
events {}
http {
    access_log off;
    $documented
    server {
        listen 127.0.0.1:7852 http2;
        client_max_body_size 0;
        location / { grpc_pass 127.0.0.1:7850; }
    }
}
NGINX
start nginx nginx -c "$work/nginx.conf" -e stderr
nginx=$!
# SIGKILL would leave nginx's workers running.
clean_up() { { kill "$nginx" && wait "$nginx"; } || true; }
export VEILHASH_SERVER=127.0.0.1:7853 VEILHASH_CA=$work/secrets/client/ca.pem VEILHASH_TOKEN=TOKEN
eventually veilhash status
expect "the proxy refuses a wrong token" refused "$(VEILHASH_TOKEN=wrong veilhash status 2>/dev/null || echo refused)"

# A toy key is under nginx's default limit on a body, so a larger file that is no ciphertext stands in.
head -c 3M /dev/zero >"$work/large"
expect "a large body reaches the coordinator" INVALID_ARGUMENT \
    "$(python client/examples/submit.py "$VEILHASH_SERVER" "$VEILHASH_HOME/key/evaluation.key" "$work/large" "$work/digest" 2>&1 | cut -d: -f1)"

start_example "$VEILHASH_SERVER"
start fetch veilhash fetch "$(veilhash submit "$work/hello")" -o "$work/fetched"
fetch=$!
sleep 66
start worker env -u VEILHASH_CA -u VEILHASH_TOKEN veilhash-worker --coordinator 127.0.0.1:7851
wait "$example"
wait "$fetch"
expect "the Python example" "$hello" "$(veilhash decrypt "$work/digest")"
expect "veilhash fetch" "$hello" "$(veilhash decrypt "$work/fetched")"
# Both clients watch again after a cut, so only the logs show one.
expect "no watch was cut" "" "$(grep -E 'timed out|trying again' "$work"/{nginx,example,fetch}.log)"
