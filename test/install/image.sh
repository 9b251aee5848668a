#!/usr/bin/env bash
# Tests the Dockerfile of the current folder without a container engine: runs its build command on its build context,
# lays out its last stage, and starts the entrypoint there as a UID like those that OpenShift assigns.
# This machine stands in for the build stage's image, so it needs Go and Debian's ca-certificates.
set -euo pipefail

uid=1000650000 version=v0.0.0-image-test
fail() { echo "test-image: $*" >&2; exit 1; }

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/root
umask 022
mkdir "$work/src" "$root"
sed 's|^|./|' .dockerignore >"$work/ignore"
tar -c --anchored --exclude-from="$work/ignore" . | tar -x -C "$work/src"

build=$(sed -n 's/^RUN \(.*go build .*\)/\1/p' Dockerfile)
[[ -n $build ]] || fail "the Dockerfile has no 'RUN ... go build' line"
echo "+ $build"
(cd "$work/src" && TARGETOS=linux TARGETARCH=$(go env GOARCH) VERSION=$version sh -c "$build")

stage=$(sed -n '/^FROM scratch$/,$p' Dockerfile)
while read -r _ _ from to; do
  mkdir -p "$root$(dirname "$to")"
  cp -Lp "${from/#\/src\//$work/src/}" "$root$to"
done < <(grep '^COPY --from=build ' <<<"$stage")
entrypoint=$(sed -n 's/^ENTRYPOINT \["\([^"]*\)"\]$/\1/p' <<<"$stage")
[[ -n $entrypoint && -x $root$entrypoint ]] || fail "the last stage does not hold its entrypoint"
grep -Eq '^USER [1-9][0-9]*(:[0-9]+)?$' <<<"$stage" || fail "runAsNonRoot needs a numeric USER other than 0"
grep -q 'BEGIN CERTIFICATE' "$root/etc/ssl/certs/ca-certificates.crt" || fail "the image has no CA roots"
[[ -z $(find "$root" ! -perm -o+r) ]] || fail "an arbitrary UID cannot read every file"

inside() {
  if ((EUID == 0)); then
    env -i "$(command -v chroot)" --userspec="$uid:0" --groups=0 "$root" "$entrypoint" "$@"
  else
    env -i "$(command -v unshare)" --map-user="$uid" --map-group=0 --root="$root" "$entrypoint" "$@"
  fi
}

said=$(inside version) || fail "the binary does not start in the image"
[[ $said == *"$version"* ]] || fail "'version' said '$said', not $version"

status=0
said=$(inside check - 2>&1 <<'EOF'
apiVersion: machine.openshift.io/v1beta1
kind: MachineHealthCheck
metadata: {name: everything, namespace: openshift-machine-api}
spec: {selector: {}}
EOF
) || status=$?
[[ $status == 1 && $said == *selects-everything* ]] || fail "'check' exited $status and said: $said"

echo "test-image: ok, as UID $uid among: $(cd "$root" && find . -type f | cut -c2- | sort | xargs)"
