//go:build !linux

package install

import "syscall"

func diesWithParent() *syscall.SysProcAttr { return nil }
