//go:build !linux

package sandbox

import "syscall"

// childAttributes leave a child in its parent's process group: only Linux has a parent-death signal.
func childAttributes() *syscall.SysProcAttr { return nil }
