package audit

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/go-logr/logr"
)

// maxQueuedBytes holds some thousands of ordinary lines while the output is stalled.
const maxQueuedBytes = 8 << 20

var errStalled = errors.New("the output is stalled")

// journal queues JSON lines and writes them in order.
type journal struct {
	out  io.WriteCloser
	log  logr.Logger
	wake chan struct{}
	// torn is true when the output ends in part of a line. Only the writer touches it.
	torn bool

	mu      sync.Mutex
	queue   [][]byte
	bytes   int
	dropped int
}

func newJournal(out io.WriteCloser, log logr.Logger) *journal {
	return &journal{out: out, log: log, wake: make(chan struct{}, 1)}
}

// add leaves even the logging of a loss to the writer, as standard error may be just as stalled.
func (j *journal) add(r *Record) {
	line, err := r.line()
	j.mu.Lock()
	if err != nil || j.bytes+len(line) > maxQueuedBytes {
		j.dropped++
		logFailures.Inc()
	} else {
		j.queue, j.bytes = append(j.queue, line), j.bytes+len(line)
	}
	j.mu.Unlock()
	select {
	case j.wake <- struct{}{}:
	default:
	}
}

func (j *journal) run(ctx context.Context) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		for last := false; !last; j.flush() {
			select {
			case <-j.wake:
			case <-ctx.Done():
				last = true
			}
		}
		if err := j.out.Close(); err != nil {
			j.log.Error(err, "Closing the audit log")
		}
	}()
	<-ctx.Done()
	select {
	case <-done:
	case <-time.After(flushTimeout):
		j.log.Error(errStalled, "Stopping with audit records unwritten")
	}
}

func (j *journal) flush() {
	j.mu.Lock()
	lines, dropped := j.queue, j.dropped
	j.queue, j.bytes, j.dropped = nil, 0, 0
	j.mu.Unlock()

	if dropped > 0 {
		j.log.Error(errStalled, "Dropped audit records", "count", dropped)
	}
	for _, line := range lines {
		if err := j.write(line); err != nil {
			logFailures.Inc()
			j.log.Error(err, "Writing the audit log", "record", string(line))
		}
	}
}

// write ends a line that a full disk cut short, so that it does not spoil the next one too.
func (j *journal) write(line []byte) error {
	if j.torn {
		line = append([]byte{'\n'}, line...)
	}
	n, err := j.out.Write(line)
	if n > 0 {
		j.torn = line[n-1] != '\n'
	}
	return err
}
