# What every cloud's component has.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
- release-role.yaml
