# Lets OpenShift's cluster-reader see machineguard's own kinds and the BareMetalHosts. It can already read the rest of what `status` needs.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: machineguard-reader
  labels:
    rbac.authorization.k8s.io/aggregate-to-cluster-reader: "true"
rules:
- apiGroups: [machineguard.io]
  resources: [guardpolicies, historyentries, rejections, repairs]
  verbs: [get, list, watch]
- apiGroups: [metal3.io]
  resources: [baremetalhosts]
  verbs: [list]
