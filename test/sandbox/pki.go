package sandbox

import (
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// The sandbox's own parts are administrators, each under a name that tells it apart in the API server's audit log.
const (
	userAdmin      = "admin"
	userKubernetes = "sandbox:kubernetes"
	userKubelet    = "sandbox:kubelet"
)

// StockUser is the service account that the stock Machine API controllers share.
const StockUser = "system:serviceaccount:" + Namespace + ":machine-api-controllers"

// pki is one serving certificate for every server of the sandbox's, and the users' tokens.
type pki struct {
	bundle []byte
	pair   tls.Certificate
	tokens map[string]string
}

func (c *Cluster) writePKI() error {
	ips := []net.IP{net.ParseIP(routerIP), net.ParseIP(kubernetesServiceIP)}
	chain, key, err := cert.GenerateSelfSignedCertKey(loopback, ips, []string{"localhost", "machineguard." + GuardNamespace + ".svc"})
	if err != nil {
		return err
	}
	pair, err := tls.X509KeyPair(chain, key)
	if err != nil {
		return err
	}
	signingKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	c.pki = &pki{bundle: chain, pair: pair, tokens: map[string]string{}}
	var tokens strings.Builder
	for _, user := range []string{userAdmin, userKubernetes, StockUser, userKubelet} {
		c.pki.tokens[user] = rand.Text()
		fmt.Fprintf(&tokens, "%s,%s,%s,system:masters\n", c.pki.tokens[user], user, user)
	}
	return errors.Join(
		os.Mkdir(c.path("certs"), 0o700),
		os.WriteFile(c.path("certs/tls.crt"), chain, 0o600),
		os.WriteFile(c.path("certs/tls.key"), key, 0o600),
		os.WriteFile(c.path("service-accounts.key"), signingKey, 0o600),
		os.WriteFile(c.path("tokens.csv"), []byte(tokens.String()), 0o600))
}

// CABundle vouches for the API server, for ServeTLS and for a replica's default certificate.
func (c *Cluster) CABundle() []byte { return c.pki.bundle }

// CertDir holds the sandbox's serving certificate, as tls.crt and tls.key.
func (c *Cluster) CertDir() string { return c.path("certs") }

func (c *Cluster) restConfig(server, token string) *rest.Config {
	return &rest.Config{
		Host:            server,
		BearerToken:     token,
		TLSClientConfig: rest.TLSClientConfig{CAData: c.pki.bundle},
		QPS:             -1,
		WarningHandler:  rest.NoWarnings{},
	}
}

func (c *Cluster) configFor(user string) *rest.Config {
	return c.restConfig(c.Config.Host, c.pki.tokens[user])
}

func writeKubeconfig(path string, config *rest.Config, namespace string) error {
	const name = "sandbox"
	user := &clientcmdapi.AuthInfo{Token: config.BearerToken}
	user.Impersonate, user.ImpersonateGroups = config.Impersonate.UserName, config.Impersonate.Groups
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: config.Host, CertificateAuthorityData: config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: user},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name, Namespace: namespace}},
		CurrentContext: name,
	}, path)
}
