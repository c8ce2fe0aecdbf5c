{{- $backup := .Values.backup }}
{{- if $backup.schedule }}
{{- if lt (int $backup.keep) 1 }}
{{- fail "backup.keep must be at least 1" }}
{{- end }}
# It sees the checkpoints, so that copies of a ledger that has lost commits never replace good backups.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ .Release.Name }}-backup
spec:
  schedule: {{ $backup.schedule | quote }}
  timeZone: {{ $backup.timeZone | quote }}
  suspend: {{ .Values.restore.enabled }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2
      activeDeadlineSeconds: {{ int $backup.deadlineSeconds }}
      template:
        metadata:
          labels: {{- include "remit.labels" (list . "backup") | nindent 12 }}
        spec:
          {{- include "remit.pod" . | nindent 10 }}
          {{- include "remit.chown" (list . "backup") | nindent 10 }}
          restartPolicy: Never
          containers:
            - name: backup
              image: {{ .Values.image | quote }}
              args: [backup, /backups, --keep, {{ int $backup.keep | quote }}]
              {{- include "remit.container" . | nindent 14 }}
              resources: {{ toJson $backup.resources }}
              envFrom: {{ toJson .Values.defaults.envFrom }}
              env: {{- include "remit.jobEnv" . | nindent 16 }}
              volumeMounts:
                - {name: secrets, mountPath: /secrets, readOnly: true}
                - {name: checkpoints, mountPath: /data/checkpoints, readOnly: true}
                - {name: backup, mountPath: /backups}
          volumes:
            - {name: secrets, secret: {secretName: {{ include "remit.secret" (list . "admin") }}, defaultMode: 288}}
            - {name: checkpoints, persistentVolumeClaim: {claimName: {{ include "remit.claim" (list . "checkpoints") }}}}
            - {name: backup, persistentVolumeClaim: {claimName: {{ include "remit.claim" (list . "backup") }}}}
{{- end }}
