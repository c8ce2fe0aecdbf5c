{{- if .Values.restore.enabled }}
{{- if not (or .Values.backup.schedule .Values.backup.existingClaim) }}
{{- fail "restore needs the backups' volume: set backup.schedule or backup.existingClaim" }}
{{- end }}
# A restore refuses to run while a service does, so the first tries may fail.
# Its data folder is the backups' volume, where a copy of a ledger that it replaces outlives the pod.
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-restore-{{ .Release.Revision }}
spec:
  template:
    metadata:
      labels: {{- include "remit.labels" (list . "backup") | nindent 8 }}
    spec:
      {{- include "remit.pod" . | nindent 6 }}
      {{- include "remit.chown" (list . "checkpoints") | nindent 6 }}
      restartPolicy: Never
      containers:
        - name: restore
          image: {{ .Values.image | quote }}
          {{- if .Values.restore.prepareTrimming }}
          args: [prepare-trimming]
          {{- else }}
          args: [restore, {{ print "/data/" .Values.restore.file | quote }}, --accept-loss={{ .Values.restore.acceptLoss }}]
          {{- end }}
          {{- include "remit.container" . | nindent 10 }}
          resources: {{ toJson .Values.backup.resources }}
          envFrom: {{ toJson .Values.defaults.envFrom }}
          env: {{- include "remit.jobEnv" . | nindent 12 }}
          volumeMounts:
            - {name: secrets, mountPath: /secrets, readOnly: true}
            - {name: backup, mountPath: /data}
            - {name: checkpoints, mountPath: /data/checkpoints}
            - {name: authority, mountPath: /data/token.key, subPath: token.key, readOnly: true} # read once
      volumes:
        - {name: secrets, secret: {secretName: {{ include "remit.secret" (list . "admin") }}, defaultMode: 288}}
        - {name: authority, secret: {secretName: {{ include "remit.secret" (list . "authority") }}, defaultMode: 288}}
        - {name: checkpoints, persistentVolumeClaim: {claimName: {{ include "remit.claim" (list . "checkpoints") }}}}
        - {name: backup, persistentVolumeClaim: {claimName: {{ include "remit.claim" (list . "backup") }}}}
{{- end }}
