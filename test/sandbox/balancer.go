package sandbox

import (
	"context"
	"math/rand/v2"
	"net"
	"sync/atomic"
)

// balancer stands for machineguard's Service. Like one, it picks a ready replica for each connection, and leaves
// open connections where they are.
type balancer struct {
	listener *net.TCPListener
	replicas func() []*Replica
	// router is set by a test that brings Services of its own.
	router atomic.Pointer[Router]
}

func (c *Cluster) startService(context.Context) error {
	l, err := listen(0)
	if err != nil {
		return err
	}
	c.service = &balancer{listener: l, replicas: c.Replicas}
	c.onStop(func() { _ = l.Close() })
	go acceptAll(l, func(caller net.Conn) { c.service.forward(c.life, caller) })
	return nil
}

// acceptAll serves each connection on a goroutine of its own, until the listener is closed.
func acceptAll(l net.Listener, serve func(net.Conn)) {
	for {
		conn, err := l.Accept()
		if err != nil {
			return
		}
		go serve(conn)
	}
}

// WebhookAddress is the host:port that stands for machineguard's Service.
func (c *Cluster) WebhookAddress() string { return c.service.listener.Addr().String() }

func (b *balancer) forward(ctx context.Context, caller net.Conn) {
	defer func() { _ = caller.Close() }()
	replicas := b.replicas()
	for _, i := range rand.Perm(len(replicas)) {
		if !replicas[i].Ready() {
			continue
		}
		replica, err := new(net.Dialer).DialContext(ctx, "tcp4", replicas[i].WebhookAddress)
		if err != nil {
			continue
		}
		splice(caller, replica)
		return
	}
}
