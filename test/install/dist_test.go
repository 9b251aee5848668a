//go:build release

package install

import (
	"runtime"
	"strings"
	"testing"

	"github.com/machineguard/machineguard/test/sandbox"
)

// Only this machine's platform is built, since each other one compiles every dependency again.
func TestDist(t *testing.T) {
	c := sandbox.StartForTest(t, sandbox.Options{NoControllers: true})
	const image = "registry.example.com/you/machineguard:v1.2.3"
	names := "dist=" + t.TempDir() + " helm=" + helm(t, "4") + " platform=" + runtime.GOOS + "-" + runtime.GOARCH + "; "
	refuses(t, c, names+"make dist DIST=$dist DIST_PLATFORMS=linux", "Go has no platform 'linux'")
	mustShell(t, c, names+"make dist DIST=$dist DIST_PLATFORMS=${platform/-//} VERSION=v1.2.3 IMG="+image+"; GOBIN=$dist/installed go install .")

	// From here on, nothing runs in the checkout.
	outside := func(commands string) string { return names + "cd $dist; " + commands }
	says := func(commands, want string) {
		t.Helper()
		if got := mustShell(t, c, outside(commands)); !strings.Contains(got, want) {
			t.Errorf("%s: want %q in:\n%s", commands, want, got)
		}
	}
	says("sha256sum --check checksums.txt | grep -c OK", "5")
	mustShell(t, c, outside("mkdir unpacked; tar -xzf machineguard-v1.2.3-$platform.tar.gz -C unpacked; tar -xzf machineguard-v1.2.3-manifests.tar.gz"))
	says("unpacked/machineguard version", "machineguard v1.2.3")
	says("PATH=$dist/unpacked:$PATH oc machineguard --help", "oc machineguard [command]")
	for _, program := range []string{"unpacked/machineguard", "installed/machineguard", "PATH=$dist/unpacked:$PATH oc machineguard"} {
		says(program+" status", "not installed")
		refuses(t, c, outside(program+" check - <<<'"+healthCheck("hasty", "1", 0)+"'"), "hasty-timeout")
	}

	addPlatform(t, c)
	says("$helm template machineguard-1.2.3.tgz", `image: "`+image+`"`)
	refuses(t, c, outside("manifests/deploy.sh a service-ca azure"), "there are: aws baremetal fencing monitoring")
	says("oc apply -f machineguard-v1.2.3-service-ca.yaml; oc -n machineguard get deployment -o wide", image)
	says("oc apply --dry-run=server -f machineguard-v1.2.3-cert-manager.yaml", "certificate.cert-manager.io/machineguard-serving-cert created")
}
