#!/usr/bin/env bash
# Lints the chart, installs it on a real API server on loopback, and hashes under its credentials.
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
everything=(--set workers.cpu.autoscaling.enabled=true --set workers.gpu.replicas=1 --set coordinators.env.VEILHASH_RETENTION=1day)
helm lint --strict "${chart[@]}" "${everything[@]}"
helm template test "${chart[@]}" "${everything[@]}" | kubectl apply --dry-run=server --validate=strict --warnings-as-errors -f -

secret() { kubectl get secret test-credentials -o go-template="{{ index .data \"$1\" | base64decode }}"; }
helm install test "${chart[@]}" >/dev/null
VEILHASH_TOKEN=$(secret client-token)
helm upgrade test "${chart[@]}" "${everything[@]}" >/dev/null
expect "an upgrade keeps the credentials" "$VEILHASH_TOKEN" "$(secret client-token)"
expect "deployments and the autoscaler" 4 "$(kubectl get deployments,horizontalpodautoscalers -o name | wc -l)"
expect "the GPU pool's image" veilhash-gpu-worker \
    "$(kubectl get deployment test-worker-gpu -o jsonpath='{..containers[0].image}' | cut -d: -f1)"

# There is no node, so do by hand what the pods would.
toy_programs
mkdir -p "$work"/secrets/{server,worker,client}
for file in server.pem server.key; do secret $file >"$work/secrets/server/$file"; done
for role in worker client; do secret $role-token >"$work/secrets/$role/token"; done
secret ca.pem >"$work/ca.pem"
export VEILHASH_TOKEN VEILHASH_DATA=$work/data VEILHASH_CA=$work/ca.pem VEILHASH_SERVER=localhost:7810
veilhash-server init "$work/secrets" 2>/dev/null
start server veilhash-server --tls "$work/secrets/server"
start worker veilhash-worker --coordinator localhost:7811 --token-file "$work/secrets/worker/token"
eventually veilhash status
expect "the chart's certificate and tokens" "$hello" "$(veilhash hash hello 2>/dev/null)"
