package sandbox

import (
	"os"
	"sync"

	"k8s.io/klog/v2"
	"k8s.io/klog/v2/textlogger"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// The stock controllers log through process-wide loggers, so each running cluster's file gets the lines of all.
var (
	controllerLogs logFiles
	redirectLogs   = sync.OnceFunc(func() {
		logger := textlogger.NewLogger(textlogger.NewConfig(textlogger.Output(&controllerLogs)))
		klog.SetLogger(logger)
		log.SetLogger(logger)
	})
)

type logFiles struct{ open sync.Map }

func (l *logFiles) Write(line []byte) (int, error) {
	for f := range l.open.Range {
		_, _ = f.(*os.File).Write(line) // A cluster may be closing its file just now.
	}
	return len(line), nil
}

func (c *Cluster) captureLogs() error {
	f, err := appendTo(c.path("machine-api.log"))
	if err != nil {
		return err
	}
	controllerLogs.open.Store(f, nil)
	c.onStop(func() {
		controllerLogs.open.Delete(f)
		_ = f.Close()
	})
	return nil
}
