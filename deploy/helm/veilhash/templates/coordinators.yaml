{{- $selector := include "veilhash.selector" (dict "root" . "component" "coordinator") }}
{{- define "veilhash.coordinator" -}}
{{- $stores := include "veilhash.string" (required "set stores.secretName" .Values.stores.secretName) -}}
image: {{ printf "%s:%s" .Values.images.server (include "veilhash.tag" .) | quote }}
{{ include "veilhash.container" . }}
envFrom:
  - secretRef: { name: {{ $stores }} }
env:
  - { name: VEILHASH_BLOBS, value: {{ required "set stores.blobs" .Values.stores.blobs | quote }} }
  - { name: VEILHASH_LOG_JSON, value: "true" }
  # Named here so that a pod without it fails, instead of falling back on a SQLite of its own.
  - name: VEILHASH_DATABASE
    valueFrom:
      secretKeyRef: { name: {{ $stores }}, key: VEILHASH_DATABASE }
  {{- include "veilhash.env" .Values.coordinators.env | nindent 2 }}
resources: {{ toJson .Values.coordinators.resources }}
volumeMounts:
  - { name: secrets, mountPath: /secrets, readOnly: true }
  - { name: data, mountPath: /data }
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-coordinator
spec:
  replicas: {{ include "veilhash.text" .Values.coordinators.replicas }}
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- $selector | nindent 8 }}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "7812"
        # A coordinator reads its certificate once, so a change of hosts must restart it.
        veilhash/hosts: {{ include "veilhash.hosts" . | quote }}
    spec:
      {{- include "veilhash.pod" . | nindent 6 }}
      serviceAccountName: {{ include "veilhash.string" .Values.coordinators.serviceAccountName }}
      initContainers:
        - name: register-tokens
          args: [init, /secrets]
          {{- include "veilhash.coordinator" . | nindent 10 }}
      containers:
        - name: coordinator
          {{- include "veilhash.coordinator" . | nindent 10 }}
          ports:
            - { name: clients, containerPort: 7810 }
            - { name: workers, containerPort: 7811 }
            - { name: metrics, containerPort: 7812 }
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            periodSeconds: 5
      volumes:
        - { name: data, emptyDir: {} }
        - name: secrets
          secret:
            secretName: {{ include "veilhash.credentials" . | quote }}
            defaultMode: 0440
            items:
              - { key: server.pem, path: server/server.pem }
              - { key: server.key, path: server/server.key }
              - { key: worker-token, path: worker/token }
              - { key: client-token, path: client/token }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ .Release.Name }}-coordinator
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- $selector | nindent 6 }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ quote .Release.Name }}
spec:
  type: {{ .Values.coordinators.serviceType }}
  selector: {{- $selector | nindent 4 }}
  ports:
    - { name: clients, port: 7810, targetPort: clients }
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-workers
spec:
  selector: {{- $selector | nindent 4 }}
  ports:
    - { name: workers, port: 7811, targetPort: workers }
