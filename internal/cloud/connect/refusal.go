package connect

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"

	"github.com/machineguard/machineguard/internal/cloud"
)

// FencingComponent names what to install for the permissions of a fence.
const FencingComponent = "the fencing component (chart value fencing: true)"

// refusals leaves out 408 and 499, which a proxy can send after it has passed the request on.
var refusals = []int{
	http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound, http.StatusMethodNotAllowed,
	http.StatusNotAcceptable, http.StatusConflict, http.StatusRequestEntityTooLarge, http.StatusTooManyRequests,
}

// Refused marks the error of a request that has certainly not been taken.
func Refused(err error) error {
	return fmt.Errorf("%w: %w", cloud.ErrRefused, err)
}

// NotTaken reports whether a request that failed has certainly had no effect. The status is 0 if there was no reply.
func NotTaken(status int, err error) bool {
	var network *net.OpError
	var certificate *tls.CertificateVerificationError
	neverSent := errors.As(err, &network) && network.Op == "dial" || errors.As(err, &certificate)
	return neverSent || IsThrottled(err) || slices.Contains(refusals, status)
}
