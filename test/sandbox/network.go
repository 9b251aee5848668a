package sandbox

import (
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"time"
)

const loopback = "127.0.0.1"

// ReservePort returns a loopback port for a child to listen on, which no other sandbox takes until this one stops.
func (c *Cluster) ReservePort() (int, error) {
	for range 1000 {
		// Below the ephemeral range, so that no outgoing connection lands on it in the meantime.
		port := 11000 + rand.IntN(13000)
		// The UDP port of the same number is the reservation: other processes see it, and it dies with this one.
		claim, err := net.ListenUDP("udp4", &net.UDPAddr{IP: net.ParseIP(loopback), Port: port})
		if err != nil {
			continue
		}
		probe, err := listen(port)
		if err != nil || probe.Close() != nil {
			_ = claim.Close()
			continue
		}
		c.onStop(func() { _ = claim.Close() })
		return port, nil
	}
	return 0, errors.New("no free loopback port")
}

func (c *Cluster) reservePorts(ports ...*int) (err error) {
	for _, port := range ports {
		if *port, err = c.ReservePort(); err != nil {
			return err
		}
	}
	return nil
}

// ServeTLS serves a handler on loopback until the cluster stops, with the certificate that CABundle vouches for.
// With real Nodes it serves on their network instead. It returns the base URL.
func (c *Cluster) ServeTLS(handler http.Handler) (string, error) {
	open := listen
	if c.datacenter != nil {
		open = c.datacenter.listen
	}
	l, err := open(0)
	if err != nil {
		return "", err
	}
	server := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: time.Minute,
		TLSConfig:         &tls.Config{Certificates: []tls.Certificate{c.pki.pair}, MinVersion: tls.VersionTLS12},
	}
	go func() { _ = server.ServeTLS(l, "", "") }()
	c.onStop(func() { _ = server.Close() })
	return "https://" + l.Addr().String(), nil
}

func listen(port int) (*net.TCPListener, error) {
	return net.ListenTCP("tcp4", &net.TCPAddr{IP: net.ParseIP(loopback), Port: port})
}

func address(port int) string { return fmt.Sprintf("%s:%d", loopback, port) }
