{{/* A value as text. Helm reads numbers as floats, and would print a million as 1e+06. */}}
{{- define "veilhash.text" -}}
{{ if kindIs "string" . }}{{ . }}{{ else if not (kindIs "invalid" .) }}{{ toJson . }}{{ end }}
{{- end }}

{{/* A value as a YAML string, even if it looks like a number, a boolean or a list. */}}
{{- define "veilhash.string" -}}
{{ include "veilhash.text" . | quote }}
{{- end }}

{{- define "veilhash.selector" -}}
app.kubernetes.io/name: veilhash
app.kubernetes.io/instance: {{ quote .root.Release.Name }}
app.kubernetes.io/component: {{ .component }}
{{- end }}

{{/* The name of the Secret with the certificates and tokens. */}}
{{- define "veilhash.credentials" -}}
{{ include "veilhash.text" .Values.credentials.secretName | default (printf "%s-credentials" .Release.Name) }}
{{- end }}

{{/* Every name and address that the certificate is for, separated by commas. */}}
{{- define "veilhash.hosts" -}}
{{- $service := printf "%s.%s" .Release.Name .Release.Namespace }}
{{- $hosts := list "localhost" "127.0.0.1" "::1" .Release.Name $service (printf "%s.svc" $service) (printf "%s-workers" .Release.Name) }}
{{- range .Values.credentials.hosts }}
{{- $hosts = append $hosts (include "veilhash.text" . | trimAll "[]") }}
{{- end }}
{{- $hosts | compact | uniq | join "," }}
{{- end }}

{{- define "veilhash.tag" -}}
{{ include "veilhash.text" .Values.images.tag | default .Chart.AppVersion }}
{{- end }}

{{- define "veilhash.pod" -}}
automountServiceAccountToken: false
# A Service's own variables could pass for VEILHASH_* settings.
enableServiceLinks: false
imagePullSecrets: {{ toJson .Values.images.pullSecrets }}
securityContext:
  runAsNonRoot: true
  fsGroup: 10001
  seccompProfile: { type: RuntimeDefault }
{{- end }}

{{- define "veilhash.container" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
{{- end }}

{{- define "veilhash.env" -}}
{{- range $name, $value := . }}
{{- if not (kindIs "invalid" $value) }}
- { name: {{ quote $name }}, value: {{ include "veilhash.string" $value }} }
{{- end }}
{{- end }}
{{- end }}
