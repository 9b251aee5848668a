# Every timer that bears on a fault has its default.
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
cgroupDriver: cgroupfs
volumePluginDir: /var/lib/kubelet/volume-plugins
resolvConf: ""
# A changed Secret reaches its pods in seconds, not in a minute.
syncFrequency: 5s
# Only the cluster's own network reaches it.
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
# The kernel, the memory and the disk are the host's, and not this Node's to manage.
protectKernelDefaults: true
makeIPTablesUtilChains: false
failSwapOn: false
oomScoreAdj: 0
maxOpenFiles: 1024
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 0%, nodefs.available: 0%, nodefs.inodesFree: 0%, imagefs.available: 0%, imagefs.inodesFree: 0%}
