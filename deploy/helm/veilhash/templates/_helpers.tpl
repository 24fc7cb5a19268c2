{{- define "veilhash.selector" -}}
app.kubernetes.io/name: veilhash
app.kubernetes.io/instance: {{ .root.Release.Name }}
app.kubernetes.io/component: {{ .component }}
{{- end }}

{{- define "veilhash.credentials" -}}
{{ .Values.credentials.secretName | default (printf "%s-credentials" .Release.Name) }}
{{- end }}

{{- define "veilhash.tag" -}}
{{ .Values.images.tag | default .Chart.AppVersion }}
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
- { name: {{ $name }}, value: {{ $value | toString | quote }} }
{{- end }}
{{- end }}
