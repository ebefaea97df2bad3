apiVersion: v1
kind: Namespace
metadata:
  name: tacho
  labels:
    # No stricter level allows hostPath volumes.
    pod-security.kubernetes.io/enforce: privileged
