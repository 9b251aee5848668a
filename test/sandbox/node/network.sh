#!/usr/bin/env bash
# Sets up the router that joins a cluster's Nodes, in the new network namespace that it is run in. It has no way out.
set -euo pipefail
[[ $(ip -o link show up) == "" ]] || { echo "network.sh: this network namespace is in use" >&2; exit 1; }

ip link set lo up
ip address add 10.1.0.1/32 dev lo
echo 1 >/proc/sys/net/ipv4/ip_forward
# What is sent to a Node that is off gets no answer, not even an error.
ip link add void up arp off type bridge
ip route add 10.0.0.0/8 dev void

nft -f - <<'END'
table ip faults {
  set partitioned { type ifname; }
  set dead { type ifname; }
  set silenced { type ipv4_addr . inet_service; }
  chain in {
    type filter hook prerouting priority 0;
    iifname @partitioned drop
    iifname @dead drop
    ip saddr . tcp sport @silenced drop
  }
  chain out {
    type filter hook postrouting priority 0;
    oifname @partitioned drop
    oifname @dead drop
    ip daddr . tcp dport @silenced drop
  }
}
END
