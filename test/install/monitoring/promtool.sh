#!/usr/bin/env bash
# Prints the path of promtool. If there is none it unpacks Debian's into .cache/, without root.
# conda-forge's prometheus package does not hold it.
set -euo pipefail

cache=$(cd "$(dirname "$0")/../../.." && pwd)/.cache/promtool
if [[ ! -x $cache/promtool ]]; then
  if command -v promtool; then exit; fi
  command -v apt-get >/dev/null || { echo "promtool.sh: put Prometheus's promtool on the PATH" >&2; exit 1; }
  mkdir -p "$cache"
  work=$(mktemp -d "$cache/install.XXXXXX")
  trap 'rm -rf "$work"' EXIT
  # Package lists of our own make `apt-get update` work for any user.
  mkdir -p "$work/lists/partial"
  apt=(apt-get -qq -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work" -o "APT::Sandbox::User=$(id -un)")
  "${apt[@]}" update >&2
  # Newer releases have it in a package of its own.
  (cd "$work" && { "${apt[@]}" download promtool 2>/dev/null || "${apt[@]}" download prometheus; }) >&2
  dpkg-deb -x "$work"/prom*.deb "$work/deb"
  mv "$work/deb/usr/bin/promtool" "$cache/promtool"
fi
echo "$cache/promtool"
