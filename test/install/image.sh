#!/usr/bin/env bash
# Usage: image.sh GO_TEST_ARGUMENT...
# Builds the image, and runs tests that put it on real Nodes. It uses a podman whose settings and storage are its own.
# Nothing is pulled from a registry off this machine: the build stage's image is made here, of busybox and this
# machine's CA roots and Go.
set -euo pipefail
cd "$(dirname "$0")/../.."

((EUID == 0)) && command -v apt-get >/dev/null || { echo "these tests run real kubelets, and need Debian and root" >&2; exit 1; }
tools=$PWD/.cache/image-tools
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

if ! command -v podman >/dev/null || ! command -v runc >/dev/null || [[ ! -d $tools ]]; then
  apt-get -qq update
  DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=600 install --no-install-recommends podman runc ca-certificates >/dev/null
  # Only unpacked: installing the registry would start it on every address.
  (cd "$work" && apt-get -qq -o APT::Sandbox::User=root download docker-registry busybox-static)
  for deb in "$work"/*.deb; do dpkg-deb -x "$deb" "$work/tools"; done
  mkdir -p .cache
  rm -rf "$tools"
  mv "$work/tools" "$tools"
fi

export CONTAINERS_CONF=$work/containers.conf CONTAINERS_STORAGE_CONF=$work/storage.conf CONTAINERS_REGISTRIES_CONF=$work/registries.conf
# runc and modest limits also work in a small virtual machine, where crun and podman's own limits may not.
cat >"$CONTAINERS_CONF" <<END
[containers]
default_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "none"
tmp_dir = "$work/tmp"
END
printf '[storage]\ndriver = "vfs"\ngraphroot = "%s"\nrunroot = "%s"\n' "$work/storage" "$work/run" >"$CONTAINERS_STORAGE_CONF"
: >"$CONTAINERS_REGISTRIES_CONF"
trap 'podman rm --all --force --time 0 >/dev/null; rm -rf "$work"' EXIT

mkdir -p "$work"/base/{bin,tmp,etc/ssl/certs}
cp "$(find "$tools" -type f -path '*bin/busybox')" "$work/base/bin/sh"
cp -L /etc/ssl/certs/ca-certificates.crt "$work/base/etc/ssl/certs"
tar -c -C "$work/base" . | podman import --quiet --change 'ENV PATH=/go/bin:/bin' --change 'ENV GOCACHE=/cache' \
  --change 'ENV GOMODCACHE=/modules' - localhost/go >/dev/null
go mod download
export BUILD_ARGS="--pull=never --network=none --build-arg GO_IMAGE=localhost/go --build-arg GOPROXY=off \
--volume $(go env GOROOT):/go:ro --volume $(go env GOMODCACHE):/modules --volume $(go env GOCACHE):/cache"

# site.go has these names too.
names=(registry.invalid/machineguard registry.invalid:5000/team/machineguard:v2)
export MACHINEGUARD_IMAGE=$work/image.tar
# shellcheck disable=SC2086
podman build $BUILD_ARGS "${names[@]/#/--tag=}" . &>"$work/build.log" || { cat "$work/build.log" >&2; exit 1; }
podman save --quiet --output "$MACHINEGUARD_IMAGE" "${names[@]}"

# The tests mostly wait, so more of them run at once than there are cores.
PATH=$tools/usr/bin:$PATH go -C test test -tags nodes -vet=off -count=1 -parallel 4 -timeout 30m -v "$@"
