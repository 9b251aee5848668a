#!/usr/bin/env bash
# Usage: power.sh on|hang|resume|off CGROUP
# A Node is the processes of a cgroup, which lies under the caller's own in each hierarchy. "on" runs until it is off.
set -euo pipefail
action=$1 cgroup=${2:?}

dirs=()
while IFS=: read -r _ controllers own; do
  [[ $controllers ]] || continue
  dirs+=("/sys/fs/cgroup/${controllers#name=}${own%/}/$cgroup")
  case $controllers in
    freezer) freezer=${dirs[-1]} ;;
    cpuset) cpuset=${dirs[-1]} ;;
  esac
done </proc/self/cgroup

freeze() {
  until [[ $(<"$freezer/freezer.state") == FROZEN ]]; do
    echo FROZEN >"$freezer/freezer.state"
    sleep 0.02
  done
}

case $action in
  on)
    mkdir -p "${dirs[@]}"
    # A new cpuset is empty, and takes no process.
    for dir in "${cpuset%/*}" "$cpuset"; do
      cat "$dir/../cpuset.cpus" >"$dir/cpuset.cpus"
      cat "$dir/../cpuset.mems" >"$dir/cpuset.mems"
    done
    for dir in "${dirs[@]}"; do echo $$ >"$dir/cgroup.procs"; done
    exec unshare --net --mount --pid --uts --ipc --cgroup --fork --kill-child --mount-proc "$(dirname "$0")/boot.sh"
    ;;
  hang) freeze ;;
  resume) echo THAWED >"$freezer/freezer.state" ;;
  off)
    # All are killed while frozen, so that none gets to react or to write once more. They die when thawed.
    if [[ -d $freezer ]]; then
      freeze
      find "$freezer" -name cgroup.procs -exec cat {} + | xargs --no-run-if-empty kill -KILL || true
      find "$freezer" -name freezer.state | while read -r state; do echo THAWED >"$state"; done
    fi
    for dir in "${dirs[@]}"; do
      while [[ -d $dir ]] && ! find "$dir" -depth -type d -exec rmdir {} + 2>/dev/null; do
        ((SECONDS < 120)) || { echo "power.sh: $dir still has processes" >&2; exit 1; }
        sleep 0.1
      done
    done
    ;;
esac
