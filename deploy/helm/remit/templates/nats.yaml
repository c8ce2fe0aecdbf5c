{{- if not .Values.nats.url }}
{{- $labels := include "remit.labels" (list . "nats") }}
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-nats
spec:
  clusterIP: None
  publishNotReadyAddresses: true # the nodes must find each other before any is ready
  selector: {{- $labels | nindent 4 }}
  ports:
    - {name: client, port: 4222}
    - {name: cluster, port: 6222}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Release.Name }}-nats
  labels: {{- $labels | nindent 4 }}
spec:
  serviceName: {{ .Release.Name }}-nats
  replicas: {{ .Values.nats.replicas }}
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- $labels | nindent 6 }}
  template:
    metadata:
      labels: {{- $labels | nindent 8 }}
    spec:
      {{- include "remit.pod" . | nindent 6 }}
      {{- include "remit.spread" (list . "nats") | nindent 6 }}
      containers:
        - name: nats
          image: {{ .Values.nats.image | quote }}
          args: [--config, nats.conf, --name, $(POD), --store_dir, /store]
          workingDir: /secrets
          {{- include "remit.container" . | nindent 10 }}
          resources: {{ toJson .Values.nats.resources }}
          env:
            - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
          readinessProbe:
            exec: {command: [wget, -qO-, "http://127.0.0.1:8222/healthz"]}
            timeoutSeconds: 5
          volumeMounts:
            - {name: secrets, mountPath: /secrets, readOnly: true}
            - {name: store, mountPath: /store}
      volumes:
        - {name: secrets, secret: {secretName: {{ include "remit.secret" (list . "nats") }}, defaultMode: 288}}
  volumeClaimTemplates:
    - metadata: {name: store}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.nats.storageClass }}
        storageClassName: {{ . | quote }}
        {{- end }}
        resources:
          requests: {storage: {{ .Values.nats.size }}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ .Release.Name }}-nats
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- $labels | nindent 6 }}
{{- end }}
