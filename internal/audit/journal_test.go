package audit

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/policies"
)

var noon = time.Date(2026, 5, 4, 12, 0, 0, 0, time.UTC)

func denial(name string, at time.Time) *Record {
	return &Record{
		Time: at, Verdict: policies.Denied, RequestUID: "uid-" + name, User: "ann", Groups: []string{"admins"}, Operation: "CREATE",
		Object: Object{Kind: "MachineHealthCheck", Namespace: "machines", Name: name}, Spec: json.RawMessage(`{"maxUnhealthy":"40%"}`),
		Findings: []policies.Finding{{Outcome: policies.Denied,
			Finding: v1alpha1.Finding{Rule: "never-remediates", Action: v1alpha1.RuleDeny, Field: "spec.maxUnhealthy", Message: "why"}}},
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func logTo(b *bytes.Buffer) logr.Logger {
	return funcr.New(func(_, args string) { b.WriteString(args + "\n") }, funcr.Options{})
}

// namesIn returns the objects of a file's lines, all of which must be JSON.
func namesIn(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	var names []string
	for line := range bytes.Lines(content) {
		var r Record
		must(t, json.Unmarshal(line, &r))
		names = append(names, r.Object.Name)
	}
	return strings.Join(names, " ")
}

func TestLine(t *testing.T) {
	r := denial("a", noon)
	r.User, r.Spec = "ann\n{}", json.RawMessage("{\n \"a\": 1\n}")
	got, err := r.line()
	want := `{"time":"2026-05-04T12:00:00Z","type":"machineguard-audit","verdict":"denied","requestUID":"uid-a","user":"ann\n{}",` +
		`"groups":["admins"],"operation":"CREATE","dryRun":false,"object":{"kind":"MachineHealthCheck","namespace":"machines","name":"a"},` +
		`"findings":[{"rule":"never-remediates","action":"Deny","field":"spec.maxUnhealthy","message":"why","outcome":"denied"}],"spec":{"a":1}}` + "\n"
	if err != nil || string(got) != want {
		t.Errorf("error %v\ngot  %swant %s", err, got, want)
	}
	r.Spec = json.RawMessage(`{"a":"` + strings.Repeat("é", 1<<20) + `"}`)
	if got, err = r.line(); err != nil || len(got) > 2*maxSpecBytes || !json.Valid(got) || !bytes.Contains(got, []byte(`"truncated":true`)) {
		t.Errorf("a huge spec gave %d bytes and the error %v", len(got), err)
	}
}

func TestRotation(t *testing.T) {
	for name, rotate := range map[string]func(path string) error{
		"nocreate":     func(path string) error { return os.Rename(path, path+".1") },
		"copytruncate": func(path string) error { return os.Truncate(path, 0) },
		"removed":      os.Remove,
		"create": func(path string) error {
			if err := os.Rename(path, path+".1"); err != nil {
				return err
			}
			return os.WriteFile(path, nil, 0o600)
		},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "audit.log")
			out, err := openOutput(path)
			must(t, err)
			j := newJournal(out, logr.Discard())
			j.add(denial("before", noon))
			j.flush()
			must(t, rotate(path))
			j.add(denial("after", noon))
			j.flush()
			must(t, out.Close())
			if got := namesIn(t, path); got != "after" {
				t.Errorf("the new file has %q", got)
			}
		})
	}
}

func TestAWrongPathIsAnError(t *testing.T) {
	path := filepath.Join(t.TempDir(), "absent", "audit.log")
	if _, err := New(Options{Path: path}); err == nil || !strings.Contains(err.Error(), path) {
		t.Errorf("got %v", err)
	}
}

// disk takes room bytes, and is then full.
type disk struct {
	bytes.Buffer
	room int
}

func (d *disk) Write(p []byte) (int, error) {
	n, _ := d.Buffer.Write(p[:min(len(p), d.room)])
	if d.room -= n; n < len(p) {
		return n, syscall.ENOSPC
	}
	return n, nil
}

func (*disk) Close() error { return nil }

func TestAFullDiskIsCountedLoggedAndOutlived(t *testing.T) {
	var logged bytes.Buffer
	d, before := &disk{room: 20}, testutil.ToFloat64(logFailures)
	j := newJournal(d, logTo(&logged))
	j.add(denial("torn", noon))
	j.add(denial("lost", noon))
	j.flush()
	d.room = 1 << 20
	j.add(denial("whole", noon))
	j.flush()

	if rise := testutil.ToFloat64(logFailures) - before; rise != 2 {
		t.Errorf("counted %v failures", rise)
	}
	if text := logged.String(); !strings.Contains(text, "no space left") || !strings.Contains(text, "uid-lost") {
		t.Errorf("logged %s", text)
	}
	if lines := strings.Split(d.String(), "\n"); len(lines) != 3 || !json.Valid([]byte(lines[1])) {
		t.Errorf("wrote %q", lines)
	}
}

func TestAStalledOutputNeitherBlocksNorGrows(t *testing.T) {
	var logged bytes.Buffer
	d, before := &disk{room: 1 << 30}, testutil.ToFloat64(logFailures)
	j := newJournal(d, logTo(&logged))
	r := denial("big", noon)
	r.Spec = json.RawMessage(`"` + strings.Repeat("a", 60_000) + `"`)
	const sent = 200
	for range sent {
		j.add(r)
	}
	j.flush()
	dropped, written := int(testutil.ToFloat64(logFailures)-before), strings.Count(d.String(), "\n")
	if dropped == 0 || dropped+written != sent || d.Len() > maxQueuedBytes || !strings.Contains(logged.String(), "Dropped") {
		t.Errorf("wrote %d, dropped %d, logged %s", written, dropped, &logged)
	}
}

func TestTheTrailFlushesAtTheEnd(t *testing.T) {
	path, api := filepath.Join(t.TempDir(), "audit.log"), newAPI(t)
	trail, err := New(Options{Path: path, Client: api, Namespace: "machines", Log: logr.Discard()})
	must(t, err)
	dry, waived := denial("dry", time.Now()), denial("waived", time.Now())
	dry.DryRun, waived.Verdict = true, policies.Waived
	for _, r := range []*Record{denial("real", time.Now()), dry, waived} {
		trail.Add(r)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	must(t, trail.Start(ctx))
	if got := namesIn(t, path); got != "real dry waived" {
		t.Errorf("the log has %q", got)
	}
	if got := api.stored(t); len(got) != 1 || got[0].Spec.Name != "real" {
		t.Errorf("got the Rejections %+v", got)
	}
}
