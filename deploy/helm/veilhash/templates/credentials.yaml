{{- if not .Values.credentials.secretName }}
{{- $name := include "veilhash.credentials" . }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  annotations:
    # The store keeps these tokens' hashes, so they outlive the release as it does.
    helm.sh/resource-policy: keep
{{- with lookup "v1" "Secret" .Release.Namespace $name }}
data: {{ toJson .data }}
{{- else }}
{{- $service := printf "%s.%s" .Release.Name .Release.Namespace }}
{{- $hosts := concat (list "localhost" .Release.Name $service (printf "%s.svc" $service) (printf "%s-workers" .Release.Name)) .Values.credentials.hosts }}
{{- $authority := genCA "Veilhash cluster" 3650 }}
{{- $certificate := genSignedCert "Veilhash coordinator" nil $hosts 3650 $authority }}
data:
  ca.pem: {{ $authority.Cert | b64enc }}
  server.pem: {{ $certificate.Cert | b64enc }}
  server.key: {{ $certificate.Key | b64enc }}
  worker-token: {{ printf "veilhash_%s" (randAlphaNum 43) | b64enc }}
  client-token: {{ printf "veilhash_%s" (randAlphaNum 43) | b64enc }}
{{- end }}
{{- end }}
