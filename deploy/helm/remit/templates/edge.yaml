apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-edge
  annotations: {{ toJson .Values.edge.serviceAnnotations }}
spec:
  type: {{ .Values.edge.serviceType }}
  selector: {{- include "remit.labels" (list . "edge") | nindent 4 }}
  ports:
    - {name: http, port: 8080, appProtocol: https}
    - {name: ws, port: 8081}
    - {name: grpc, port: 9090}
---
# An MCP session lives in one replica, so each client keeps to one.
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-mcp
  annotations: {{ toJson .Values.edge.serviceAnnotations }}
spec:
  type: {{ .Values.edge.serviceType }}
  sessionAffinity: ClientIP
  {{- if ne .Values.edge.serviceType "ClusterIP" }}
  externalTrafficPolicy: Local
  {{- end }}
  selector: {{- include "remit.labels" (list . "edge") | nindent 4 }}
  ports:
    - {name: mcp, port: 8082, appProtocol: https}
