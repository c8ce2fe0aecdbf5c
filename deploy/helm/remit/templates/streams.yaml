{{- if not .Values.restore.enabled }}
# Not a hook, which `helm install --wait` would hold back until the services that need it were ready.
# It sees the checkpoints, so that a ledger that has been lost is never made again silently.
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-streams-{{ .Release.Revision }}
spec:
  template:
    metadata:
      labels: {{- include "remit.labels" (list . "streams") | nindent 8 }}
    spec:
      {{- include "remit.pod" . | nindent 6 }}
      {{- include "remit.chown" (list . "checkpoints") | nindent 6 }}
      restartPolicy: OnFailure
      containers:
        - name: streams
          image: {{ .Values.image | quote }}
          args: [init, --streams, --timeout, 5m]
          {{- include "remit.container" . | nindent 10 }}
          env: {{- include "remit.jobEnv" . | nindent 12 }}
          volumeMounts:
            - {name: secrets, mountPath: /secrets, readOnly: true}
            - {name: checkpoints, mountPath: /data/checkpoints}
      volumes:
        - {name: secrets, secret: {secretName: {{ include "remit.secret" (list . "admin") }}, defaultMode: 288}}
        - {name: checkpoints, persistentVolumeClaim: {claimName: {{ include "remit.claim" (list . "checkpoints") }}}}
{{- end }}
