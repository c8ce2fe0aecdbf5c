{{/* Takes (list $ component). */}}
{{- define "remit.labels" -}}
app.kubernetes.io/name: remit
app.kubernetes.io/instance: {{ (index . 0).Release.Name | quote }}
app.kubernetes.io/component: {{ index . 1 }}
{{- end }}

{{- define "remit.secret" -}}
{{ default (index . 0).Release.Name (index . 0).Values.secretPrefix }}-{{ index . 1 }}
{{- end }}

{{/* Takes (list $ "checkpoints") or (list $ "backup"). */}}
{{- define "remit.claim" -}}
{{ default (printf "%s-%s" (index . 0).Release.Name (index . 1)) (get (index . 0).Values (index . 1)).existingClaim }}
{{- end }}

{{/* Takes (list $ volume). */}}
{{- define "remit.chown" -}}
{{- if (index . 0).Values.chownVolumes -}}
initContainers:
  - name: chown
    image: {{ (index . 0).Values.nats.image | quote }} # Remit's own has no chown
    command: [chown, "65532:65532", /volume]
    securityContext:
      runAsNonRoot: false
      runAsUser: 0
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities: {drop: [ALL], add: [CHOWN]}
    volumeMounts: [{name: {{ index . 1 }}, mountPath: /volume}]
{{- end }}
{{- end }}

{{/* The names that `remit init --nodes` must be given. */}}
{{- define "remit.natsURL" -}}
{{- $urls := list }}
{{- range until (int .Values.nats.replicas) }}
{{- $urls = append $urls (printf "tls://%s-nats-%d.%s-nats:4222" $.Release.Name . $.Release.Name) }}
{{- end }}
{{- default (join "," $urls) .Values.nats.url }}
{{- end }}

{{- define "remit.pod" -}}
automountServiceAccountToken: false
# Kubernetes would otherwise set REMIT_NATS_PORT and the like.
enableServiceLinks: false
imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "remit.container" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{- define "remit.spread" -}}
topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: kubernetes.io/hostname
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels: {{- include "remit.labels" . | nindent 8 }}
{{- end }}

{{- define "remit.clientEnv" -}}
- {name: REMIT_DATA, value: /data}
- {name: REMIT_NATS_URL, value: {{ include "remit.natsURL" . | quote }}}
- {name: REMIT_NATS_REPLICAS, value: {{ .Values.nats.replicas | quote }}}
- {name: REMIT_NATS_CA_FILE, value: /secrets/ca.crt}
- {name: REMIT_NATS_CREDENTIALS_FILE, value: /secrets/nats.nk}
{{- end }}

{{/* For the Jobs, which read no config file. It decides whether a new ledger can be trimmed. */}}
{{- define "remit.jobEnv" -}}
{{ include "remit.clientEnv" . }}
{{- with .Values.config.retention }}
- {name: REMIT_RETENTION_ARCHIVE, value: {{ default "" .archive | quote }}}
- {name: REMIT_RETENTION_LEDGER_SECS, value: {{ int64 .ledger_secs | quote }}}
{{- end }}
{{- end }}
