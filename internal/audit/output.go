package audit

import (
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
)

func openOutput(path string) (io.WriteCloser, error) {
	if path == "" || path == "-" {
		// Otherwise Go ends the program when the reader of standard output has gone.
		signal.Ignore(syscall.SIGPIPE)
		return stdout{}, nil
	}
	f := &rotatingFile{path: path}
	if err := f.open(); err != nil {
		return nil, err
	}
	return f, nil
}

type stdout struct{}

func (stdout) Write(p []byte) (int, error) { return os.Stdout.Write(p) }
func (stdout) Close() error                { return nil }

// rotatingFile writes to whichever file has the path now, so logrotate needs no signal. Appending covers copytruncate.
type rotatingFile struct {
	path     string
	file     *os.File
	identity os.FileInfo
}

func (f *rotatingFile) Write(p []byte) (int, error) {
	if now, err := os.Stat(f.path); err != nil || !os.SameFile(now, f.identity) {
		if err := f.open(); err != nil {
			return 0, err
		}
	}
	return f.file.Write(p)
}

func (f *rotatingFile) Close() error { return f.file.Close() }

func (f *rotatingFile) open() error {
	file, err := os.OpenFile(f.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o640)
	if err != nil {
		return fmt.Errorf("opening the audit log: %w", err)
	}
	identity, err := file.Stat()
	if err != nil {
		_ = file.Close()
		return fmt.Errorf("opening the audit log: %w", err)
	}
	if f.file != nil {
		// Each write to it has already reported its own error.
		_ = f.file.Close()
	}
	f.file, f.identity = file, identity
	return nil
}
