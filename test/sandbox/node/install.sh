#!/usr/bin/env bash
# Usage: install.sh DIR
# Puts a real Node's programs in DIR/bin and DIR/cni, and the workload's image in DIR/workload.tar.
set -euo pipefail
dir=$1

conda=$(type -P micromamba mamba conda | head -n 1) || true
[[ $conda ]] && command -v apt-get >/dev/null || { echo "real Nodes need Debian, and micromamba, mamba or conda" >&2; exit 1; }
"$conda" create --quiet --yes --prefix "$dir" --override-channels --channel conda-forge kubernetes-node=1.34

apt-get -qq update
DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=600 install --no-install-recommends nftables iproute2 libseccomp2
mkdir "$dir/work"
cd "$dir/work"
# Only unpacked: installing containerd would start it.
apt-get -qq -o APT::Sandbox::User=root download containerd runc containernetworking-plugins busybox-static
for deb in *.deb; do dpkg-deb -x "$deb" debian; done
mv debian/usr/bin/{containerd,containerd-shim-runc-v2,ctr} debian/usr/sbin/runc "$dir/bin"
mv debian/usr/lib/cni "$dir/cni"

# The image is every pod's pause program too. With a volume, it appends its Node and an id of this run to a log there.
mkdir -p layer/bin
cp "$(find debian -type f -path '*bin/busybox')" layer/bin
cat >layer/workload <<'END'
[ -d /data ] || exec busybox sleep 999999999
read -r run </proc/sys/kernel/random/uuid
while :; do
  echo "$NODE $run" >>/data/log
  busybox sleep 0.2
done
END
chmod -R a+rX layer
tar -cf layer.tar -C layer .
cat >config.json <<END
{"os": "linux", "architecture": "$(go env GOHOSTARCH)",
 "config": {"User": "65532", "Env": ["PATH=/bin"], "Entrypoint": ["busybox"], "Cmd": ["sh", "/workload"]},
 "rootfs": {"type": "layers", "diff_ids": ["sha256:$(sha256sum layer.tar | cut -d ' ' -f 1)"]}}
END
echo '[{"Config": "config.json", "RepoTags": ["sandbox.invalid/workload:1"], "Layers": ["layer.tar"]}]' >manifest.json
tar -cf "$dir/workload.tar" manifest.json config.json layer.tar
rm -rf "$dir/work"
