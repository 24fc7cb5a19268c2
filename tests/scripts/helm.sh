#!/usr/bin/env bash
# Lints the chart, installs and upgrades it on a real API server on loopback, and hashes under its
# credentials.
# shellcheck source=tests/scripts/common.sh
source "$(dirname "$0")/common.sh"

openssl genrsa -out "$work/accounts.key" 2048 2>/dev/null
echo 'test,admin,admin,system:masters' >"$work/tokens.csv"
start etcd etcd --data-dir "$work/etcd" --listen-client-urls http://127.0.0.1:7879 \
    --advertise-client-urls http://127.0.0.1:7879 --listen-peer-urls http://127.0.0.1:7880
start apiserver kube-apiserver --etcd-servers http://127.0.0.1:7879 --bind-address 127.0.0.1 --secure-port 7843 \
    --advertise-address 127.0.0.1 --endpoint-reconciler-type none --cert-dir "$work/certificates" \
    --token-auth-file "$work/tokens.csv" --service-account-issuer https://localhost \
    --service-account-key-file "$work/accounts.key" --service-account-signing-key-file "$work/accounts.key"
export KUBECONFIG=$work/kubeconfig HELM_CACHE_HOME=$work/helm
eventually test -f "$work/certificates/apiserver.crt"
{
    kubectl config set-cluster test --server https://127.0.0.1:7843 --certificate-authority "$work/certificates/apiserver.crt"
    kubectl config set-credentials test --token test
    kubectl config set-context test --cluster test --user test
    kubectl config use-context test
} >/dev/null
eventually kubectl get --raw /readyz
kubectl label namespace default pod-security.kubernetes.io/warn=restricted >/dev/null

chart=(deploy/helm/veilhash --set stores.secretName=stores --set stores.blobs=s3://veilhash)
own_secret=(--set credentials.secretName=own)
everything=(--set workers.cpu.autoscaling.enabled=true --set workers.gpu.replicas=1 --set coordinators.env.VEILHASH_RETENTION=1day)
validate() { kubectl apply --dry-run=server --validate=strict --warnings-as-errors -f - "$@"; }
# refusals WORDS COMMAND...: counts the lines with these words, if the command fails.
refusals() { ! "${@:2}" >/dev/null 2>"$work/refusal" && grep -c "$1" "$work/refusal"; }
helm lint --strict "${chart[@]}" "${own_secret[@]}" "${everything[@]}"
helm template test "${chart[@]}" "${own_secret[@]}" "${everything[@]}" | validate

# Values that YAML or Helm would take for something other than the text that was written.
cat >"$work/values.yaml" <<'YAML'
images: { server: "[2001:db8::1]:5000/server", worker: "[2001:db8::1]:5000/worker", tag: 20270104 }
stores: { secretName: 1000000, blobs: s3://veilhash }
credentials: { secretName: 2000000 }
coordinators:
  replicas: 1000000
  serviceAccountName: 3000000
  env: { VEILHASH_MAX_QUEUED_JOBS: 1000000, VEILHASH_MAX_STORED: 5000000000000, "N": 0.5, UNSET: null }
workers:
  cpu:
    env: { VEILHASH_KEY_CACHE: 4000000000 }
    nodeSelector: { pool: 1000000, spot: true }
    autoscaling: { enabled: true, maxReplicas: 1000000, jobsPerWorker: 1000000 }
  gpu: { replicas: 1000000 }
YAML
helm template true deploy/helm/veilhash --values "$work/values.yaml" >"$work/rendered.yaml"
expect "no value is garbled" "" "$(grep -E 'e\+[0-9]|%!|<nil>|<no value>|UNSET' "$work/rendered.yaml")"
expect "a million reaches the coordinators" "1000000 1000000" \
    "$(validate -o jsonpath='{..env[?(@.name=="VEILHASH_MAX_QUEUED_JOBS")].value}' <"$work/rendered.yaml")"

expect "no credentials are made away from the cluster" 1 \
    "$(refusals 'set credentials.secretName' helm template test "${chart[@]}")"
expect "a rendering with a Secret of one's own is the same each time" \
    "$(helm template test "${chart[@]}" "${own_secret[@]}")" "$(helm template test "${chart[@]}" "${own_secret[@]}")"
expect "a host with a port is refused" 1 \
    "$(refusals 'neither a DNS name nor an IP' helm install test "${chart[@]}" --set 'credentials.hosts={192.0.2.1:7810}')"

secret_name=test-credentials
secret() { kubectl get secret "$secret_name" -o go-template="{{ index .data \"$1\" | base64decode }}"; }
entries() { for entry; do secret "$entry"; done | sha256sum; }
remove_entry() { kubectl patch secret "$secret_name" --type json --patch "[{op: remove, path: /data/$1}]" >/dev/null; }
upgrade() { helm upgrade test "${chart[@]}" "${everything[@]}" "$@" >"$work/notes"; }
pod_template() { kubectl get deployment test-coordinator -o jsonpath='{.spec.template}'; }
# certified OPTION HOST: prints OK if ca.pem vouches for the host.
certified() { secret server.pem | openssl verify -CAfile <(secret ca.pem) "$@" | cut -d' ' -f2; }

helm install test "${chart[@]}" --set 'credentials.hosts={hash.example,192.0.2.1,[2001:db8::1]}' >/dev/null
expect "a DNS name as a host" OK "$(certified -verify_hostname hash.example)"
expect "an IPv4 address as a host" OK "$(certified -verify_ip 192.0.2.1)"
expect "an IPv6 address as a host" OK "$(certified -verify_ip 2001:db8::1)"

tokens=$(entries worker-token client-token)
authority=$(entries ca.pem)
pods=$(pod_template)
helm upgrade test "${chart[@]}" --set 'credentials.hosts={192.0.2.2}' >/dev/null
expect "a host added by an upgrade" OK "$(certified -verify_ip 192.0.2.2)"
expect "clients keep their ca.pem" "$authority" "$(entries ca.pem)"
expect "the coordinators restart for it" true "$([[ $(pod_template) != "$pods" ]] && echo true)"

certificates=$(entries ca.pem server.pem server.key)
upgrade --set 'credentials.hosts={192.0.2.2}'
expect "an upgrade keeps the certificates" "$certificates" "$(entries ca.pem server.pem server.key)"
expect "deployments and the autoscaler" 4 "$(kubectl get deployments,horizontalpodautoscalers -o name | wc -l)"
expect "the GPU pool's image" veilhash-gpu-worker \
    "$(kubectl get deployment test-worker-gpu -o jsonpath='{..containers[0].image}' | cut -d: -f1)"

# Secrets that the chart's first version made have no ca.key.
remove_entry ca.key
upgrade --set 'credentials.hosts={192.0.2.3}'
expect "a Secret without ca.key keeps its certificates" "$certificates" "$(entries ca.pem server.pem server.key)"
expect "the upgrade says so" 1 "$(grep -c 'has no ca.key' "$work/notes")"
remove_entry ca.pem
upgrade --set 'credentials.hosts={192.0.2.3}'
expect "a renewed certificate" OK "$(certified -verify_ip 192.0.2.3)"
expect "every upgrade kept the tokens" "$tokens" "$(entries worker-token client-token)"

# There is no node, so this does by hand what the pods would do with the Secret.
hash_as_pods_would() {
    local pod=$work/$secret_name running=${#started[@]}
    mkdir -p "$pod"/{server,worker,client}
    for file in server.pem server.key; do secret $file >"$pod/server/$file"; done
    for role in worker client; do secret $role-token >"$pod/$role/token"; done
    secret ca.pem >"$pod/ca.pem"
    local -x VEILHASH_DATA=$pod/data VEILHASH_CA=$pod/ca.pem VEILHASH_SERVER=127.0.0.1:7844 VEILHASH_TOKEN
    VEILHASH_TOKEN=$(secret client-token)
    veilhash-server init "$pod" 2>/dev/null
    start server veilhash-server --tls "$pod/server" --listen 127.0.0.1:7844 --worker-listen 127.0.0.1:7845
    start worker veilhash-worker --coordinator localhost:7845 --token-file "$pod/worker/token"
    eventually veilhash status
    expect "a hash under $secret_name" "$hello" "$(veilhash hash hello 2>/dev/null)"
    kill "${started[@]:running}"
    wait "${started[@]:running}"
}
toy_programs
hash_as_pods_would

# The documented way to make a Secret of one's own.
commands=$(grep -A 2 '^veilhash-server init secrets' docs/deployment.md)
(cd "$work" && TMPDIR=$work bash -ec "$commands" >own.log 2>&1)
secret_name=veilhash-own
hash_as_pods_would
