package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// ErrTwoWriters means that a container wrote to a volume after another had begun to. That is how data is corrupted.
var ErrTwoWriters = errors.New("two writers")

// Writers reads the log that a workload on real Nodes appends to its volume, five times a second. It returns the Node
// of each container that wrote, in order. Stop checks every volume with it.
func (c *Cluster) Writers(volume string) (nodes []string, err error) {
	log, err := os.ReadFile(filepath.Join(c.path("disks"), volume, "log"))
	if err != nil {
		return nil, err
	}
	turns := slices.Compact(wholeLines(string(log)))
	for i, writer := range turns {
		if slices.Contains(turns[:i], writer) {
			return nodes, fmt.Errorf("the volume %s had %w: %q wrote after %q", volume, ErrTwoWriters, writer, turns[i-1])
		}
		node, _, _ := strings.Cut(writer, " ")
		nodes = append(nodes, node)
	}
	return nodes, nil
}

func (c *Cluster) checkWriters() error {
	volumes, err := os.ReadDir(c.path("disks"))
	for _, volume := range volumes {
		// A volume has no log if its pod ended before its container began.
		if _, writersErr := c.Writers(volume.Name()); !errors.Is(writersErr, os.ErrNotExist) {
			err = errors.Join(err, writersErr)
		}
	}
	return err
}
