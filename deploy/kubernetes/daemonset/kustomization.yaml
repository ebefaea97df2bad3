# One tachod on each GPU node. In an overlay, name the image `tacho`.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

namespace: tacho

resources:
  - namespace.yaml
  - daemonset.yaml

configMapGenerator:
  - name: tachod
    files: [tachod.toml]
