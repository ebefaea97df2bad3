# A Job with the sidecar. In an overlay, name the images `workload` and `tacho`.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - job.yaml

components:
  - ../component
