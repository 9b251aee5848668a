#!/usr/bin/env bash
# A Node's first process, in namespaces of its own. File descriptor 3 is the router's network namespace, and
# realnode.go sets the variables.
set -euo pipefail
(($$ == 1)) || { echo "boot.sh: only power.sh may run this" >&2; exit 1; }
here=$(cd "$(dirname "$0")" && pwd)
hostname "$NAME"

ip link set lo up
ip link add eth0 up type veth peer name "$LINK" netns /proc/self/fd/3
ip address add "10.2.$NUMBER.2/24" dev eth0
nsenter --net=/proc/self/fd/3 ip -batch - <<END
link set $LINK up
address add 10.2.$NUMBER.1/24 dev $LINK
route add 10.3.$NUMBER.0/24 via 10.2.$NUMBER.2
END
exec 3<&-
ip route add 10.0.0.0/8 via "10.2.$NUMBER.1"

# Only /var/lib, /var/log and the volumes outlast a boot. The rest of the host's files cannot be written.
mount -t tmpfs tmpfs /run
mkdir -p /run/{disks,cni,sysctl,tmp} "$ROOT"/{lib/kubelet/plugins_registry,log}
mount --bind "$DISKS" /run/disks
mount --bind "$ROOT/lib" /var/lib
mount --bind "$ROOT/log" /var/log
mount -o remount,bind,ro /
export TMPDIR=/run/tmp

# A kubelet insists on these settings, which are the whole machine's. It is shown copies.
mount --bind /proc/sys/net /proc/sys/net
mount --rbind /proc/sys /proc/sys
mount -o remount,bind,ro /proc/sys
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 kernel/keys/root_maxkeys=1000000 \
  kernel/keys/root_maxbytes=25000000 "kernel/random/boot_id=$(</proc/sys/kernel/random/uuid)"; do
  copy=$(mktemp -p /run/sysctl)
  echo "${setting#*=}" >"$copy"
  mount --bind "$copy" "/proc/sys/${setting%=*}"
done

umount --lazy /sys
mount -t sysfs -o ro sysfs /sys
mount -t tmpfs tmpfs /sys/fs/cgroup
for controllers in $(cut -d : -f 2 /proc/self/cgroup); do
  mount --mkdir -t cgroup -o "${controllers/name=/none,name=}" cgroup "/sys/fs/cgroup/${controllers#name=}"
done
mount --make-rshared /

cat >/run/cni/pods.conflist <<END
{"cniVersion": "0.4.0", "name": "pods", "plugins": [{"type": "bridge", "bridge": "pods", "isGateway": true,
 "ipam": {"type": "host-local", "dataDir": "/run/ipam", "subnet": "10.3.$NUMBER.0/24", "routes": [{"dst": "10.0.0.0/8"}]}}]}
END
sed "s|CNI_PLUGINS|$PROGRAMS/cni|" "$here/containerd.toml" >/run/containerd.toml
containerd --config /run/containerd.toml &
until [[ -S /run/containerd/containerd.sock ]]; do sleep 0.1; done
ctr --namespace k8s.io images import "$PROGRAMS/workload.tar"

# Like systemd, it starts again what ends.
keep() {
  while :; do
    [[ -e /run/$1.stopped ]] || sh -c 'echo $$ >"/run/$0.pid"; exec "$0" "$@"' "$@" || true
    sleep 1
  done
}
keep csi "$CSI_DRIVER" "$PROVIDER_ID" &
keep kube-proxy --kubeconfig="$ROOT/proxy.kubeconfig" --proxy-mode=nftables --oom-score-adj=0 --conntrack-max-per-core=0 \
  --conntrack-tcp-timeout-established=0 --conntrack-tcp-timeout-close-wait=0 &
keep kubelet --kubeconfig="$ROOT/kubelet.kubeconfig" --config="$here/kubelet.yaml" --node-ip="10.2.$NUMBER.2" \
  --provider-id="$PROVIDER_ID" --node-labels="$LABELS" ${TAINTS:+"--register-with-taints=$TAINTS"} &
wait
