{{- range $pool, $values := .Values.workers }}
{{- $scaling := $values.autoscaling | default dict }}
{{- if or $values.replicas $scaling.enabled }}
{{- $name := printf "%s-worker-%s" $.Release.Name $pool }}
{{- $image := ternary $.Values.images.gpuWorker $.Values.images.worker (eq (toString $values.backend) "cuda") }}
{{- $selector := include "veilhash.selector" (dict "root" $ "component" (printf "worker-%s" $pool)) }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
spec:
  {{- if not $scaling.enabled }}
  replicas: {{ include "veilhash.text" $values.replicas }}
  {{- end }}
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- $selector | nindent 8 }}
    spec:
      {{- include "veilhash.pod" $ | nindent 6 }}
      # On SIGTERM a worker drains: it finishes the task in hand.
      terminationGracePeriodSeconds: 120
      nodeSelector:
        {{- range $label, $value := $values.nodeSelector }}
        {{ quote $label }}: {{ include "veilhash.string" $value }}
        {{- end }}
      tolerations: {{ toJson ($values.tolerations | default list) }}
      containers:
        - name: worker
          image: {{ $values.image | default (printf "%s:%s" $image (include "veilhash.tag" $)) | quote }}
          {{- include "veilhash.container" $ | nindent 10 }}
          env:
            - { name: VEILHASH_COORDINATOR, value: "https://{{ $.Release.Name }}-workers:7811" }
            - { name: VEILHASH_BACKEND, value: {{ $values.backend | default "auto" }} }
            - { name: VEILHASH_LOG_JSON, value: "true" }
            {{- include "veilhash.env" $values.env | nindent 12 }}
          resources: {{ toJson ($values.resources | default dict) }}
          readinessProbe:
            exec: { command: [test, -f, /tmp/ready] }
          volumeMounts:
            - { name: secrets, mountPath: /secrets/worker, readOnly: true }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: tmp, emptyDir: {} }
        - name: secrets
          secret:
            secretName: {{ include "veilhash.credentials" $ | quote }}
            defaultMode: 0440
            items:
              - { key: ca.pem, path: ca.pem }
              - { key: worker-token, path: token }
{{- if $scaling.enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: {{ $name }}
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: {{ $name }} }
  minReplicas: {{ max 1 $values.replicas }}
  maxReplicas: {{ include "veilhash.text" (required (printf "set workers.%s.autoscaling.maxReplicas" $pool) $scaling.maxReplicas) }}
  metrics:
    - type: External
      external:
        metric: { name: veilhash_jobs }
        target: { type: AverageValue, averageValue: {{ include "veilhash.string" (required (printf "set workers.%s.autoscaling.jobsPerWorker" $pool) $scaling.jobsPerWorker) }} }
{{- end }}
{{- end }}
{{- end }}
