package sandbox

import "syscall"

// childAttributes make a child die with its parent, and keep Ctrl-C from reaching it before the parent has tidied up.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}
