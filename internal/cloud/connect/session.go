package connect

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// refusalPause spaces out logins with credentials that were refused. A few failures can lock an account, and the whole
// cluster may share this one.
const refusalPause = 5 * time.Minute

type badCredentialsError struct{ error }

func (e badCredentialsError) Unwrap() error { return e.error }

// BadCredentials marks the error of a login that would fail in the same way if it were repeated.
func BadCredentials(err error) error { return badCredentialsError{err} }

// Session keeps one login for all calls to a service.
type Session[Login any] struct {
	service string
	logIn   func(context.Context) (*Login, error)

	// turn is a lock that a waiting caller can give up on.
	turn      chan struct{}
	login     *Login
	refusal   error
	refusedAt time.Time
}

// NewSession does not log in yet.
func NewSession[Login any](service string, logIn func(context.Context) (*Login, error)) *Session[Login] {
	return &Session[Login]{service: service, logIn: logIn, turn: make(chan struct{}, 1)}
}

// Current logs in if there is no login yet, or only the stale one.
func (s *Session[Login]) Current(ctx context.Context, stale *Login) (*Login, error) {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return nil, fmt.Errorf("waiting for %s: %w", s.service, ctx.Err())
	}
	if s.login != nil && s.login != stale {
		return s.login, nil
	}
	if s.refusal != nil && time.Since(s.refusedAt) < refusalPause {
		return nil, s.refusal
	}
	var err error
	s.login, err = s.logIn(ctx)
	if errors.As(err, &badCredentialsError{}) {
		s.refusal = err
		s.refusedAt = time.Now()
	}
	return s.login, err
}
