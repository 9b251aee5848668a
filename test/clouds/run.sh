#!/usr/bin/env bash
# Runs this folder's tests against a throwaway OpenStack and moto on loopback. Arguments go to go test.
# The services belong to this script, so that they end even if the tests panic or time out.
set -euo pipefail
cd "$(dirname "$0")/.."

readonly moto=$PWD/../.cache/moto-5
readonly moto_port=$((${OPENSTACK_PORT_BASE:-25000} + 7))

die() { echo "error: $*" >&2 && exit 1; }
moto_listens() { (: <"/dev/tcp/127.0.0.1/$moto_port") 2>/dev/null; }

install_moto() {
	[[ ! -e $moto/installed ]] || return 0
	local conda
	conda=$(type -P micromamba mamba conda | head -n 1) || true
	[[ $conda ]] || die "moto comes from conda-forge: install micromamba, mamba or conda"
	echo "Installing moto into .cache/, once."
	rm -rf "$moto"
	"$conda" create --quiet --yes --prefix "$moto" --override-channels --channel conda-forge moto=5 flask flask-cors
	touch "$moto/installed"
}

finish() {
	local status=$?
	[[ -z ${moto_pid:-} ]] || kill "$moto_pid" 2>/dev/null || true
	bash openstack.sh down "$dir/openstack"
	if ((status == 0)); then rm -rf "$dir"; else echo "The clouds' logs are in $dir" >&2; fi
}

install_moto
bash openstack.sh install
! moto_listens || die "port $moto_port is in use; set OPENSTACK_PORT_BASE"

dir=$(mktemp -d -t machineguard-clouds-XXXXXX)
trap finish EXIT
"$moto/bin/moto_server" -H 127.0.0.1 -p "$moto_port" </dev/null >"$dir/moto.log" 2>&1 &
moto_pid=$!
bash openstack.sh up "$dir/openstack"
moto_listens || die "moto did not come up"

set -a
# shellcheck source=/dev/null
source "$dir/openstack/env"
TEST_OPENSTACK_DIR=$dir/openstack
TEST_MOTO_URL=http://127.0.0.1:$moto_port
set +a
# The tests mostly wait, so the number of cores is no limit for them.
go test -tags clouds -count=1 -parallel 16 -timeout 30m -v "$@" ./clouds
