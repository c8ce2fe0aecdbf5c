{{- range $name, $_ := .Values.services }}
{{- if not (has $name (list "authority" "bidding" "execution" "verification" "monitoring" "edge")) }}
{{- fail (printf "services.%s is not one of the six services" $name) }}
{{- end }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-config
data:
  remit.yaml: {{ toYaml .Values.config | quote }}
{{- if not .Values.checkpoints.existingClaim }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ include "remit.claim" . }}
  annotations: {helm.sh/resource-policy: keep}
spec:
  accessModes: [{{ .Values.checkpoints.accessMode }}]
  {{- with .Values.checkpoints.storageClass }}
  storageClassName: {{ . | quote }}
  {{- end }}
  resources:
    requests: {storage: {{ .Values.checkpoints.size }}}
{{- end }}
