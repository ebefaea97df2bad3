# Workloads of each shape, as a user would hand them to the component.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

namespace: restricted

resources:
  - workloads.yaml

components:
  - ../../../deploy/kubernetes/component

images: [{name: tacho, newName: our/tacho}]

patches:
  - patch: |
      apiVersion: v1
      kind: ConfigMap
      metadata: {name: tacho-sidecar}
      data:
        tachod.toml: |
          max_bytes = "4GiB"
