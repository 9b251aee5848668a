package sandbox

import (
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// newNetworkNamespace returns one that lasts until the file is closed, and has no name on the host.
func newNetworkNamespace() (namespace *os.File, err error) {
	err = onSpareThread(func() error {
		if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
			return err
		}
		namespace, err = os.Open("/proc/thread-self/ns/net")
		return err
	})
	return namespace, err
}

// inNetworkNamespace gives the namespace to the sockets that work opens, and to the commands that it runs.
func inNetworkNamespace(namespace *os.File, work func() error) error {
	return onSpareThread(func() error {
		if err := unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET); err != nil {
			return err
		}
		return work()
	})
}

// onSpareThread never unlocks the thread, so Go uses it for nothing else.
func onSpareThread(work func() error) error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread()
		result <- work()
	}()
	return <-result
}
