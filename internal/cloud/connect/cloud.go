// Package connect holds what every cloud needs: credentials that follow their Secret, a time limit, backoff and an HTTP client.
package connect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/machineguard/machineguard/internal/cloud"
)

// callTimeout covers a login, the requests and any backoff.
const callTimeout = 20 * time.Second

// Secret holds the files that exist, by the name they were asked for.
type Secret map[string]string

// Cloud is a cloud.Cloud that opens another one again whenever its files change.
type Cloud struct {
	dir      string
	names    []string
	open     func(Secret) (cloud.Cloud, error)
	throttle throttle

	mu     sync.Mutex
	secret Secret
	opened cloud.Cloud
}

// New does no I/O. The names are files in dir, or absolute paths. One like "*.password" stands for all in dir that end so.
// The cluster's CAs are read besides.
func New(dir string, names []string, open func(Secret) (cloud.Cloud, error)) *Cloud {
	return &Cloud{dir: dir, names: append(slices.Clone(names), fileClusterCAs), open: open}
}

// Lookup implements cloud.Reader.
func (c *Cloud) Lookup(ctx context.Context, ref cloud.Ref) (cloud.Instance, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	opened, err := c.current()
	if err != nil {
		return cloud.Instance{}, err
	}
	return c.throttle.do(ctx, func() (cloud.Instance, error) { return opened.Lookup(ctx, ref) })
}

// SwitchOff implements cloud.Switch.
func (c *Cloud) SwitchOff(ctx context.Context, ref cloud.Ref) error {
	return c.send(ctx, ref, cloud.Cloud.SwitchOff)
}

// SwitchOn implements cloud.Switch.
func (c *Cloud) SwitchOn(ctx context.Context, ref cloud.Ref) error {
	return c.send(ctx, ref, cloud.Cloud.SwitchOn)
}

// send neither waits out a pause nor tries again: the caller has just checked that the request is safe, and that check ages.
func (c *Cloud) send(ctx context.Context, ref cloud.Ref, request func(cloud.Cloud, context.Context, cloud.Ref) error) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	opened, err := c.current()
	if err = cmp.Or(err, c.throttle.paused(), ctx.Err()); err != nil {
		return Refused(err)
	}
	err = request(opened, ctx, ref)
	c.throttle.note(err)
	return err
}

// current reads the files for each call, which costs far less than the request that follows.
func (c *Cloud) current() (cloud.Cloud, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.reopenIfChanged(); err != nil {
		return nil, fmt.Errorf("reading the cloud credentials in %s: %w", c.dir, err)
	}
	return c.opened, nil
}

func (c *Cloud) reopenIfChanged() error {
	secret, err := c.read()
	if err != nil {
		return err
	}
	if c.opened != nil && maps.Equal(secret, c.secret) {
		return nil
	}
	opened, err := c.open(secret)
	if err != nil {
		return err
	}
	c.secret, c.opened = secret, opened
	return nil
}

func (c *Cloud) read() (Secret, error) {
	if c.dir == "" {
		return nil, errors.New("no folder was given")
	}
	names, err := c.expandNames()
	if err != nil {
		return nil, err
	}
	secret := Secret{}
	for _, name := range names {
		path := name
		if !filepath.IsAbs(name) {
			path = filepath.Join(c.dir, name)
		}
		data, err := os.ReadFile(path)
		if err == nil {
			secret[name] = string(data)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return secret, nil
}

func (c *Cloud) expandNames() ([]string, error) {
	var names []string
	for _, name := range c.names {
		ending, several := strings.CutPrefix(name, "*")
		if !several {
			names = append(names, name)
			continue
		}
		files, err := os.ReadDir(c.dir)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for _, file := range files {
			if strings.HasSuffix(file.Name(), ending) {
				names = append(names, file.Name())
			}
		}
	}
	return names, nil
}
