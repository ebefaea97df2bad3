apiVersion: batch/v1
kind: Job
metadata:
  name: workload
  labels:
    tacho/record: "true"
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: workload
          image: workload
          resources:
            limits: {nvidia.com/gpu: 1}
          securityContext:
            runAsNonRoot: true
            runAsUser: 1000
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
