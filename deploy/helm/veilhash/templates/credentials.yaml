{{- /* The certificates and tokens. Whatever the cluster's Secret holds already is kept. */}}
{{- if not .Values.credentials.secretName }}
{{- $name := include "veilhash.credentials" . }}

{{- /* A cluster answers with a list, even an empty one. Away from a cluster, lookup gives nothing. */}}
{{- if not (lookup "v1" "Secret" .Release.Namespace "") }}
{{- fail "set credentials.secretName to a Secret of yours (see docs/deployment.md): this tool cannot read the cluster, so every rendering would make new certificates and tokens. For a preview, pass --dry-run=server" }}
{{- end }}
{{- $secret := lookup "v1" "Secret" .Release.Namespace $name }}
{{- $data := $secret.data | default dict }}
{{- $issuedFor := dig "metadata" "annotations" "veilhash/hosts" "" $secret }}

{{- range list "worker-token" "client-token" }}
{{- $_ := set $data . (get $data . | default (printf "veilhash_%s" (randAlphaNum 43) | b64enc)) }}
{{- end }}

{{- if not (hasKey $data "ca.pem") }}
{{- $authority := genCA "Veilhash cluster" 3650 }}
{{- $_ := set $data "ca.pem" (b64enc $authority.Cert) }}
{{- $_ := set $data "ca.key" (b64enc $authority.Key) }}
{{- $issuedFor = "" }}
{{- end }}

{{- $hosts := include "veilhash.hosts" . }}
{{- if and (hasKey $data "ca.key") (ne $issuedFor $hosts) }}
{{- $addresses := list }}
{{- $names := list }}
{{- range splitList "," $hosts }}
{{- if regexMatch `^(\d+(\.\d+){3}|[[:xdigit:]]*:[[:xdigit:]]*:[[:xdigit:]:.]*)$` . }}
{{- $addresses = append $addresses . }}
{{- else if regexMatch `^(\*\.)?[\w.-]+$` . }}
{{- $names = append $names . }}
{{- else }}
{{- fail (printf "credentials.hosts: %q is neither a DNS name nor an IP address; give it without a scheme or a port" .) }}
{{- end }}
{{- end }}
{{- $authority := buildCustomCert (get $data "ca.pem") (get $data "ca.key") }}
{{- $certificate := genSignedCert "Veilhash coordinator" $addresses $names 3650 $authority }}
{{- $_ := set $data "server.pem" (b64enc $certificate.Cert) }}
{{- $_ := set $data "server.key" (b64enc $certificate.Key) }}
{{- $issuedFor = $hosts }}
{{- end }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  annotations:
    # The database keeps these tokens' hashes and outlives the release, so the tokens must too.
    helm.sh/resource-policy: keep
    veilhash/hosts: {{ quote $issuedFor }}
data: {{ toJson $data }}
{{- end }}
