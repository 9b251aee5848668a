//go:build nodes

package install

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	serviceHost   = "machineguard.machineguard.svc"
	servingSecret = "machineguard-serving-cert"
)

// endpoints returns the addresses of the ready pods behind a port of the Service.
func (s *Site) endpoints(ctx context.Context, portName string) ([]string, error) {
	var list discoveryv1.EndpointSliceList
	err := s.Client.List(ctx, &list, client.InNamespace(name), client.MatchingLabels{discoveryv1.LabelServiceName: name})
	var addresses []string
	for _, slice := range list.Items {
		for _, port := range slice.Ports {
			for _, endpoint := range slice.Endpoints {
				if *port.Name == portName && *endpoint.Conditions.Ready {
					addresses = append(addresses, fmt.Sprint(endpoint.Addresses[0], ":", *port.Port))
				}
			}
		}
	}
	return addresses, err
}

// transport reaches the pods, and trusts one CA.
func (s *Site) transport(ca []byte, serverName string) *http.Transport {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	config := &tls.Config{RootCAs: roots, ServerName: serverName, MinVersion: tls.VersionTLS12}
	return &http.Transport{DialContext: s.Dial, TLSClientConfig: config}
}

func (s *Site) secret(t *testing.T, secret string) map[string][]byte {
	t.Helper()
	var object corev1.Secret
	must(t, s.Client.Get(t.Context(), client.ObjectKey{Namespace: name, Name: secret}, &object))
	return object.Data
}

// inPod runs a script on a pod's Node, with the process id of its container in $pid.
func (s *Site) inPod(pod corev1.Pod, script string) (string, error) {
	id := pod.Status.ContainerStatuses[0].ContainerID[len("containerd://"):]
	return s.OnNode(pod.Spec.NodeName, "pid=$(cat /run/containerd/*/k8s.io/"+id+"/init.pid); "+script)
}
