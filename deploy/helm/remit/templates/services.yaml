{{- range $name := list "authority" "bidding" "execution" "verification" "monitoring" "edge" }}
{{- $s := mergeOverwrite (deepCopy $.Values.defaults) (default dict (get $.Values.services $name)) }}
{{- $labels := include "remit.labels" (list $ $name) }}
{{- $autoscaled := and $s.autoscaling.enabled (not $.Values.restore.enabled) }}
{{- $annotations := deepCopy $s.podAnnotations }}
{{- if $.Values.restartOnConfigChange }}
{{- $_ := set $annotations "checksum/config" (toJson $.Values.config | sha256sum) }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $.Release.Name }}-{{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  {{- if not $autoscaled }}
  replicas: {{ ternary 0 $s.replicas $.Values.restore.enabled }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{- $labels | nindent 6 }}
  template:
    metadata:
      labels: {{- $labels | nindent 8 }}
      annotations: {{ toJson $annotations }}
    spec:
      {{- include "remit.pod" $ | nindent 6 }}
      {{- include "remit.spread" (list $ $name) | nindent 6 }}
      terminationGracePeriodSeconds: {{ $s.terminationGracePeriodSeconds }}
      nodeSelector: {{ toJson $s.nodeSelector }}
      tolerations: {{ toJson $s.tolerations }}
      containers:
        - name: {{ $name }}
          image: {{ $.Values.image | quote }}
          args: [serve, {{ $name }}, --json]
          {{- include "remit.container" $ | nindent 10 }}
          resources: {{ toJson $s.resources }}
          envFrom: {{ toJson $s.envFrom }}
          env:
            {{- include "remit.clientEnv" $ | nindent 12 }}
            - {name: REMIT_CONFIG, value: /etc/remit/remit.yaml}
            - {name: REMIT_TLS_CERT_FILE, value: /secrets/tls.crt}
            - {name: REMIT_TLS_KEY_FILE, value: /secrets/tls.key}
            - {name: REMIT_LISTEN_ADMIN, value: ":8090"}
            - {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: {{ $.Values.otlpEndpoint | quote }}}
            {{- if eq $name "authority" }}
            - {name: REMIT_NATS_CALLOUT_KEY_FILE, value: /secrets/callout.nk}
            {{- else if eq $name "execution" }}
            - {name: HOME, value: /tmp}
            {{- else if eq $name "monitoring" }}
            - {name: REMIT_NATS_TRIMMER_CREDENTIALS_FILE, value: /secrets/trimmer.nk}
            {{- else if eq $name "edge" }}
            - {name: REMIT_NATS_CALLERS_CREDENTIALS_FILE, value: /secrets/callers.nk}
            - {name: REMIT_LISTEN_HTTP, value: ":8080"}
            - {name: REMIT_LISTEN_WS, value: ":8081"}
            - {name: REMIT_LISTEN_MCP, value: ":8082"}
            - {name: REMIT_LISTEN_GRPC, value: ":9090"}
            {{- end }}
            {{- range $s.env }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: admin, containerPort: 8090}
          livenessProbe:
            httpGet: {path: /healthz, port: admin, scheme: HTTPS}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: admin, scheme: HTTPS}
            periodSeconds: 5
            timeoutSeconds: 5
          {{- if eq $name "edge" }}
          lifecycle:
            preStop: {sleep: {seconds: 5}} # until the Service has stopped sending connections here
          {{- end }}
          volumeMounts:
            - {name: config, mountPath: /etc/remit, readOnly: true}
            - {name: secrets, mountPath: /secrets, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            {{- if ne $name "edge" }}
            # The data folder is the whole Secret, since Kubernetes never updates a key that is mounted alone.
            - {name: secrets, mountPath: /data, readOnly: true}
            - {name: checkpoints, mountPath: /data/checkpoints}
            - {name: snapshots, mountPath: /data/snapshots}
            {{- end }}
            {{- range $i, $secret := $s.secrets }}
            - {name: files-{{ $i }}, mountPath: {{ print "/files/" $secret | quote }}, readOnly: true}
            {{- end }}
      volumes:
        - {name: config, configMap: {name: {{ $.Release.Name }}-config}}
        - {name: secrets, secret: {secretName: {{ include "remit.secret" (list $ $name) }}, defaultMode: 288}}
        - {name: tmp, emptyDir: {medium: Memory, sizeLimit: {{ $s.tmpSize }}}}
        {{- if ne $name "edge" }}
        - {name: checkpoints, persistentVolumeClaim: {claimName: {{ include "remit.claim" (list $ "checkpoints") }}}}
        - {name: snapshots, emptyDir: {}}
        {{- end }}
        {{- range $i, $secret := $s.secrets }}
        - {name: files-{{ $i }}, secret: {secretName: {{ quote $secret }}, defaultMode: 288}}
        {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $.Release.Name }}-{{ $name }}
spec:
  maxUnavailable: {{ $s.maxUnavailable }}
  selector:
    matchLabels: {{- $labels | nindent 6 }}
{{- if $autoscaled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: {{ $.Release.Name }}-{{ $name }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ $.Release.Name }}-{{ $name }}}
  minReplicas: {{ $s.replicas }}
  maxReplicas: {{ $s.autoscaling.maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ $s.autoscaling.cpuPercent }}}
{{- end }}
{{- end }}
