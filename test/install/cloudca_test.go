//go:build nodes

package install

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

// waitForCloudFile waits until a file of both pods' credentials folders holds a text.
func (s *Site) waitForCloudFile(t *testing.T, file, want string) {
	t.Helper()
	for _, pod := range s.waitUntilHealthy(t) {
		eventually(t, file+" to reach the pod", func() error {
			got, err := s.inPod(pod, "cat /proc/$pid/root/etc/machineguard/cloud/"+file)
			if got != want {
				return errors.Join(err, fmt.Errorf("it holds %q", got))
			}
			return nil
		})
	}
}

func (s *Site) addCloudCA(t *testing.T) {
	t.Helper()
	s.oc(t, "create", "configmap", "-n", "openshift-config", "cloud-provider-config", "--from-literal=ca-bundle.pem="+string(s.CABundle()))
}

// casReachThePods follows addCloudCA and an install, and plays the network operator.
func (s *Site) casReachThePods(t *testing.T) {
	t.Helper()
	asking := strings.TrimSpace(s.oc(t, "get", "configmaps", "-n", name, "-l", "config.openshift.io/inject-trusted-cabundle=true", "-o", "name"))
	s.oc(t, "patch", "-n", name, asking, "-p", fmt.Sprintf(`{"data": {"ca-bundle.crt": %q}}`, s.CABundle()))
	s.waitForCloudFile(t, "ca-bundle.crt", string(s.CABundle()))
	s.waitForCloudFile(t, "ca-bundle.pem", string(s.CABundle()))
}
