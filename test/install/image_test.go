//go:build nodes

package install

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/test/sandbox"
)

// assignedUID is like those that OpenShift gives a namespace.
const assignedUID = "1000650000"

func TestImage(t *testing.T) {
	t.Parallel()
	const version = "v0.0.0-image-test"
	s := NewSite(t, sandbox.Options{NodeGrace: sandbox.ShortNodeGrace})
	s.addWorkers(t)
	pushed, archive := startRegistry(t, s.Cluster)+"/team/machineguard:"+version, filepath.Join(t.TempDir(), "image.tar")
	names := "image=" + pushed + "; "

	// The Nodes get what the registry has, and not the local copy.
	mustShell(t, s.Cluster, names+"make image CONTAINER_TOOL=podman VERSION="+version+" IMG=$image; "+
		"podman untag $image; podman pull $image; podman save --output "+archive+" $image")
	s.loadImages(t, archive)
	for commands, want := range map[string]string{
		`podman run --rm --network=none $image version`:                        "machineguard " + version,
		`podman image inspect $image --format '{{.User}}'`:                     "65532:65532",
		`podman image inspect $image --format '{{.Labels}}'`:                   "org.opencontainers.image.version:" + version,
		`podman image inspect $image | grep "revision.*$(git rev-parse HEAD)"`: "org.opencontainers.image.revision",
	} {
		if got := mustShell(t, s.Cluster, names+commands); !strings.Contains(got, want) {
			t.Errorf("%s said %q, want %q", commands, got, want)
		}
	}

	mustShell(t, s.Cluster, "make deploy IMG="+pushed)
	s.applyPolicy(t, "{repair: {delay: 1s}}")
	s.oc(t, "patch", "deployment", "-n", name, name, "-p",
		`{"spec": {"template": {"spec": {"securityContext": {"runAsUser": `+assignedUID+`, "runAsGroup": 0}}}}}`)
	s.oc(t, "rollout", "status", "deployment", "-n", name, name)
	pod := s.waitUntilHealthy(t)[0]
	for script, want := range map[string]string{
		"head -n 1 /proc/$pid/root/etc/ssl/certs/ca-certificates.crt": "BEGIN CERTIFICATE",
		// What the kernel holds the running process to.
		"grep -E '^(Uid|CapBnd|NoNewPrivs|Seccomp):' /proc/$pid/status | cut -f 2 | xargs": assignedUID + " 0000000000000000 1 2",
		"head -n 1 /proc/$pid/mountinfo": " / / ro,",
	} {
		if got, err := s.inPod(pod, script); !strings.Contains(got, want) {
			t.Errorf("%s said %q (%v), want %q", script, got, err, want)
		}
	}

	must(t, s.deniesUnsafe(t.Context()))

	machines, err := s.Machines(t.Context(), "workers")
	must(t, err)
	must(t, s.DeleteInstance(t.Context(), machines[0].Name))
	must(t, s.WaitUntilGone(t.Context(), &machines[0]))
	_, err = s.WaitForPool(t.Context(), "workers")
	must(t, err)
	repairs, err := s.Repairs(t.Context(), machines[0].Name)
	must(t, err)
	if !slices.ContainsFunc(repairs, func(r v1alpha1.Repair) bool { return r.Spec.Action == v1alpha1.ActionDeleteMachine }) {
		t.Errorf("the Machine went, but its Repairs are %+v", repairs)
	}
	// The containers must stop on SIGTERM, and exit with 0.
	mustShell(t, s.Cluster, "make undeploy")
}

// startRegistry returns its host:port, which podman is told to reach without TLS.
func startRegistry(t *testing.T, c *sandbox.Cluster) string {
	t.Helper()
	port, err := c.ReservePort()
	must(t, err)
	host, config := fmt.Sprint("127.0.0.1:", port), filepath.Join(c.Dir, "registry.yaml")
	must(t, os.WriteFile(config, fmt.Appendf(nil, "version: 0.1\nhttp: {addr: %q}\nstorage: {inmemory: {}}\n", host), 0o600))
	must(t, os.WriteFile(os.Getenv("CONTAINERS_REGISTRIES_CONF"), fmt.Appendf(nil, "[[registry]]\nlocation = %q\ninsecure = true\n", host), 0o600))
	must(t, c.StartProcess("registry", exec.CommandContext(t.Context(), "docker-registry", "serve", config)))
	eventually(t, "the registry", func() error {
		_, _, err := get(t.Context(), http.DefaultClient, "http://"+host+"/v2/", "")
		return err
	})
	return host
}
