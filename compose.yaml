include:
  - deploy/compose.yaml
