//go:build !linux

package sandbox

import (
	"errors"
	"os"
)

func newNetworkNamespace() (*os.File, error) { return nil, errors.ErrUnsupported }

func inNetworkNamespace(*os.File, func() error) error { return errors.ErrUnsupported }
