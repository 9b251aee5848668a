package cli

import (
	"bytes"
	"path/filepath"
	"runtime/debug"
	"strings"
	"testing"
)

func TestCommandLine(t *testing.T) {
	// No test may reach the cluster of whoever runs it.
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "none"))
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	for _, tc := range []struct {
		args string
		code int
		says string
	}{
		{"machineguard version", 0, "machineguard v"},
		{"/bin/kubectl-machineguard status --help", 0, "oc machineguard status [MACHINE]"},
		{"machineguard status", 2, "no cluster is configured"},
		{"machineguard status -o yaml", 2, "use text or json"},
		{"machineguard history", 2, "no cluster is configured"},
		{"machineguard history -o yaml", 2, "use text or json"},
		{"machineguard history --since today", 2, `--since is "today"; use a duration`},
		{"machineguard check -o xml .", 2, "text, json, sarif, junit or github"},
		{"machineguard check --exclude [ .", 2, `--exclude: "[" is not a glob`},
		{"machineguard suggest", 2, "or pass --cluster"},
		{"machineguard suggest --cluster", 2, "no cluster is configured"},
		{"machineguard suggest absent", 2, "absent: no such file"},
		{"machineguard suggest .", 2, "found no MachineSet"},
		{"machineguard run --cloud=gcp", 2, "use one of none, aws, baremetal, openstack, vsphere. On any other platform"},
		{"machineguard run --cloud=vsphere", 2, "needs --cloud-credentials"},
		{"machineguard run --cloud=baremetal", 2, "no cluster is configured"},
		{"machineguard run --cloud=baremetal --cloud-credentials=x", 2, "--cloud=baremetal takes no --cloud-credentials"},
		{"machineguard run --cloud=aws", 2, "needs --cloud-credentials"},
		{"machineguard run --cloud-credentials=x", 2, "needs --cloud="},
		{"machineguard run --webhook-bind-address=9443", 2, "use a host and port"},
		{"machineguard run --kubeconfig=no\x1bfile", 2, `no\x1bfile`},
	} {
		var output bytes.Buffer
		if code := Main(strings.Split(tc.args, " "), nil, &output, &output); code != tc.code || !strings.Contains(output.String(), tc.says) {
			t.Errorf("%q exited with %d and said %q, want %d and %q", tc.args, code, output.String(), tc.code, tc.says)
		}
	}
}

func TestDescribeBuild(t *testing.T) {
	fromGit := &debug.BuildInfo{GoVersion: "go1", Main: debug.Module{Version: "v1.2.3"}, Settings: []debug.BuildSetting{{Key: "vcs.revision", Value: "abc"}}}
	bare := &debug.BuildInfo{GoVersion: "go1", Main: debug.Module{Version: "(devel)"}}
	for got, want := range map[string]string{
		describeBuild("", fromGit): "v1.2.3 (commit abc, go1)",
		describeBuild("v2", bare):  "v2 (go1)",
		describeBuild("", bare):    nextVersion + " (go1)",
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
