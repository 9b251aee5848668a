package dump

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/machineguard/machineguard/internal/check/document"
	"github.com/machineguard/machineguard/internal/text"
)

// timeKinds are parsed at once, since they tell when the files were taken. A found file with none of them waits until
// one of its kinds is asked for, which spares most of a must-gather.
var timeKinds = []string{
	"Machine", "MachineSet", "MachineHealthCheck", "Node", "Pod", "PodDisruptionBudget", "VolumeAttachment", "CertificateSigningRequest",
	"Event", "Lease", "Deployment", "ClusterVersion", "ClusterAutoscaler", "ConfigMap", "GuardPolicy", "Repair",
}

// source is a file, and what parsing it gave.
type source struct {
	document.File
	// kinds are those that it may hold, going by its path and a search of its text.
	kinds []string
	contents
}

// Read takes files, folders and "-" for standard input. A bad file is an error if it was named, and is Unread if it was found.
func Read(paths []string, stdin io.Reader, scheme *kruntime.Scheme) (*Dump, error) {
	// macOS packs a binary twin of each file into an archive.
	files, err := document.ListFiles(paths, func(f document.File) bool { return strings.HasPrefix(filepath.Base(f.Path), "._") })
	if err != nil {
		return nil, errors.New(text.Error(err))
	}
	d := &Dump{scheme: scheme, objects: map[schema.GroupKind]map[string]*object{}, latest: map[string]time.Time{}, loaded: map[string]bool{}}
	for _, f := range files {
		switch {
		case f.Named:
			s := &source{File: f}
			if s.parse(stdin); s.err != nil {
				return nil, fmt.Errorf("reading %s: %s", text.Plain(f.Path), text.Error(s.err))
			}
			d.add(s)
		case filepath.Base(f.Path) == "timestamp":
			stamps, _ := f.Head(headBytes) // Without it, the objects' own times serve.
			d.noteStamps(string(stamps))
		default:
			d.survey(f)
		}
	}
	d.load(timeKinds...)
	for _, t := range d.latest {
		d.Taken = later(d.Taken, t)
	}
	return d, nil
}

const headBytes = 4 << 10

var (
	// startsAsObject tells a dump from a log.
	startsAsObject = regexp.MustCompile(`^(\s|---|#.*\n)*[\[{\s]*"?(apiVersion|kind|items|metadata)"?\s*:`)
	compressed     = regexp.MustCompile(`(?i)\.(ya?ml|json)\.(gz|xz|bz2|zst|zip)$`)
	kindField      = regexp.MustCompile(`kind["']?\s*:\s*["']?([A-Z]\w*?)(List)?\b`)
)

// survey notes which kinds a found file may hold.
func (d *Dump) survey(f document.File) {
	if !f.IsManifest() && f.Err == nil && !compressed.MatchString(f.Path) {
		if head, _ := f.Head(headBytes); !startsAsObject.Match(head) {
			return
		}
	}
	data, err := f.Read(nil)
	if bytes.IndexByte(data, 0) >= 0 {
		err = errors.New("is not text: if it is an archive, unpack it; if not, save it as UTF-8")
	}
	if err != nil {
		d.unread = append(d.unread, Unread{Path: f.Path, Err: err})
		return
	}
	kinds := map[string]bool{}
	if implied := placeOf(f.Path).kind; implied != "" {
		kinds[implied] = true
	}
	for _, at := range kindField.FindAllSubmatchIndex(data, -1) {
		// Prometheus has labels that end in _kind.
		if at[0] == 0 || data[at[0]-1] != '_' {
			kinds[string(data[at[2]:at[3]])] = true
		}
	}
	d.waiting = append(d.waiting, &source{File: f, kinds: slices.Sorted(maps.Keys(kinds))})
}

// load parses, on every core, the waiting files that may hold any of the kinds.
func (d *Dump) load(kinds ...string) {
	if !slices.ContainsFunc(kinds, func(kind string) bool { return !d.loaded[kind] }) {
		return
	}
	var due, rest []*source
	var parsers errgroup.Group
	parsers.SetLimit(runtime.GOMAXPROCS(0))
	for _, s := range d.waiting {
		if !slices.ContainsFunc(kinds, func(kind string) bool { return slices.Contains(s.kinds, kind) }) {
			rest = append(rest, s)
			continue
		}
		due = append(due, s)
		parsers.Go(func() error {
			s.parse(nil)
			return nil
		})
	}
	_ = parsers.Wait() // Each source keeps its own error.
	for _, s := range due {
		d.add(s)
	}
	d.waiting = rest
	for _, kind := range kinds {
		d.loaded[kind] = true
	}
}

func (d *Dump) add(s *source) {
	if s.err != nil {
		d.unread = append(d.unread, Unread{s.Path, s.kinds, s.err})
	}
	for kind, objects := range s.objects {
		if d.objects[kind] == nil {
			d.objects[kind] = map[string]*object{}
		}
		for _, o := range objects {
			key := o.fields[fieldNamespace] + "/" + o.fields[fieldName]
			if old := d.objects[kind][key]; old == nil || !newer(old.version, o.version) {
				d.objects[kind][key] = o
			}
			d.latest[kind.Kind] = later(d.latest[kind.Kind], o.latest)
		}
	}
}

// newer compares the resourceVersions of two copies of one object.
func newer(a, b string) bool { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) > 0 }
