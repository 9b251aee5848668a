package cli

import (
	"bytes"
	"strings"
	"testing"
)

func TestStatusStrict(t *testing.T) {
	const machine = `{apiVersion: machine.openshift.io/v1beta1, kind: Machine, spec: {providerID: "x://1"},
  metadata: {name: m, namespace: openshift-machine-api, creationTimestamp: "2026-05-04T12:00:00Z"},
  status: {phase: Running, nodeRef: {name: node}}}`
	withNode := func(ready string) string {
		return machine + "\n---\n" + `{apiVersion: v1, kind: Node, metadata: {name: node}, spec: {providerID: "x://1"},
  status: {conditions: [{type: Ready, status: "` + ready + `"}]}}`
	}
	for _, tc := range []struct {
		flags, objects string
		code           int
		says           string
	}{
		{"--strict", withNode("True"), 0, "Nothing is stuck"},
		{"--strict", withNode("Unknown"), 1, "Node is unreachable"},
		{"--strict -o json", withNode("Unknown"), 1, `"cause": "NodeDown"`},
		{"", withNode("Unknown"), 0, "Node is unreachable"},
		{"--strict", machine, 2, "the Nodes could not be read"},
		{"", machine, 0, "No Machine reports a fault"},
	} {
		var output bytes.Buffer
		code := Main(strings.Fields("machineguard status --from - "+tc.flags), strings.NewReader(tc.objects), &output, &output)
		if code != tc.code || !strings.Contains(output.String(), tc.says) {
			t.Errorf("%q exited with %d and said %q, want %d and %q", tc.flags, code, output.String(), tc.code, tc.says)
		}
	}
}
