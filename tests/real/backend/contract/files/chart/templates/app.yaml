apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}}
data:
  greeting: {{ .Values.greeting | quote }}
  password: {{ .Values.password | quote }}
  switch: "on"
  tuned: "0"
