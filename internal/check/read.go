package check

import (
	"bytes"
	"maps"
	"path/filepath"
	"runtime"
	"slices"
	"sync"

	"github.com/machineguard/machineguard/internal/check/document"
	"github.com/machineguard/machineguard/internal/check/kustomize"
	"github.com/machineguard/machineguard/internal/check/wrapper"
	"github.com/machineguard/machineguard/internal/text"
)

// piece is what came of one part of a file. Its worker has it to itself.
type piece struct {
	file, namespace string
	// named is true for a file that was named, and template for a part with expressions in one that was found.
	named, template bool
	// stray is true for a file that was found beside a kustomization which does not use it.
	stray  bool
	budget wrapper.Budget

	errors   []Error
	objects  []*object
	skipped  []string
	removals int
}

// readFiles parses on every core, and returns the objects in the order of the input.
func readFiles(files []document.File, in Input, report *Report) []*object {
	queue := make(chan func(), 64)
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for work := range queue {
				work()
			}
		})
	}
	var pieces []*piece
	chartHasOurs := map[string]bool{}
	for _, f := range files {
		chart := chartOf(f.Path)
		if !f.IsManifest() && f.Err == nil && !kustomize.IsFile(f.Path) && chart == "" {
			searchOther(f, report)
			continue
		}
		data, err := f.Read(in.Stdin)
		switch {
		case err != nil:
			report.unreadable(f.Path, 0, err.Error())
		case chart != "" && (bytes.Contains(data, []byte("{{")) || !f.IsManifest()):
			chartHasOurs[chart] = chartHasOurs[chart] || mentionsOurs(data)
		case !f.Named && !mentionsOurs(data):
			report.skip("file with nothing of the Machine API in it", f.Path)
		default:
			stray := !f.Named && kustomize.Beside(f.Path) != ""
			for part := range document.Split(data) {
				p := &piece{file: f.Path, namespace: in.Namespace, named: f.Named, stray: stray}
				pieces = append(pieces, p)
				queue <- func() { p.parse(part) }
			}
		}
	}
	close(queue)
	workers.Wait()
	for _, chart := range slices.Sorted(maps.Keys(chartHasOurs)) {
		if chartHasOurs[chart] {
			report.passOver(Result{File: filepath.Join(chart, "Chart.yaml"), Line: 1, Kind: "Helm chart", Name: chart},
				"is not rendered, so its templates are not judged"+toJudgeIt("helm template", chart))
		} else {
			report.skip(`Helm chart whose templates name nothing of the Machine API; "helm template FOLDER"`+rendersOne, chart)
		}
	}
	return collect(pieces, report)
}

func collect(pieces []*piece, report *Report) (objects []*object) {
	for _, p := range pieces {
		for _, e := range p.errors {
			report.unreadable(e.File, e.Line, e.Message)
		}
		for _, what := range p.skipped {
			report.skip(what, p.file)
		}
		for _, o := range p.objects {
			o.named = p.named
		}
		report.removals += p.removals
		objects = append(objects, p.objects...)
	}
	return objects
}

func (p *piece) parse(part document.Part) {
	p.template = !p.named && (bytes.Contains(part.Text, []byte("{{")) || bytes.Contains(part.Text, []byte("{%")))
	nodes, err := part.Parse()
	switch {
	case err == nil:
		p.budget = wrapper.Budget(document.Allowance(len(part.Text)))
		for _, n := range nodes {
			p.takeWithinBudget(wrapper.Content{Node: n})
		}
	case p.template:
		p.passOver(&document.Node{Line: err.Line}, "template", "is not YAML until it is rendered, and is not judged"+renderIt)
	default:
		p.errors = append(p.errors, Error{p.file, err.Line, err.Message})
	}
}

func (p *piece) takeWithinBudget(c wrapper.Content) {
	p.take(c, identity{})
	if p.budget < 0 {
		p.objects, p.skipped, p.errors = nil, nil, []Error{{fileOf(c.Node, p.file), c.Node.Line, wrapper.ErrBudget.Error()}}
	}
}

// readKustomizations returns a group for each top kustomization, and the files that are part of none.
func readKustomizations(files []document.File, namespace string, report *Report) (groups []group, rest []document.File) {
	builder := kustomize.Builder{Wanted: mentionsOurs}
	var paths []string
	for _, f := range files {
		switch {
		case chartOf(f.Path) != "" || f.Path == document.Stdin:
		case kustomize.IsFile(f.Path):
			paths = append(paths, f.Path)
		case f.Named:
			// A patch means nothing but in its kustomization.
			if beside := kustomize.Beside(f.Path); beside != "" && builder.Patches(beside, f.Path) {
				paths = append(paths, beside)
			}
		}
	}
	for _, build := range builder.BuildTops(paths) {
		for _, o := range build.LeftOut {
			report.passOver(Result{File: o.File, Line: o.Line, Kind: "Kustomization", Name: build.Folder},
				o.Message+", so what it adds is not judged"+toJudgeIt(o.Command, build.Folder))
		}
		switch f := build.Failure; {
		case build.Incomplete && (build.Unwanted || f == nil):
			report.skip(`kustomization with a broken, remote, Helm or plugin part that names nothing of the Machine API; `+
				`"kustomize build FOLDER"`+rendersOne, build.Folder)
		case build.Unwanted:
			report.skip("kustomization with nothing of the Machine API in it", build.Folder)
		case build.Component && (f != nil || len(build.Objects) == 0):
			report.passOver(Result{File: build.File, Line: 1, Kind: "Component", Name: build.Folder}, "is used by no kustomization in the input, and is not judged")
		case f != nil:
			report.unreadable(f.File, f.Line, f.Message)
		}
		var pieces []*piece
		for _, c := range build.Objects {
			p := &piece{file: c.Node.File, namespace: namespace, budget: wrapper.Budget(1<<20 + 20*c.Node.Size)}
			p.takeWithinBudget(c)
			pieces = append(pieces, p)
		}
		if objects := collect(pieces, report); len(objects) > 0 {
			groups = append(groups, group{build.Folder, objects})
		}
	}
	return groups, slices.DeleteFunc(files, func(f document.File) bool { return builder.Used(f.Path) })
}

// toJudgeIt gives a command that can be pasted, whatever the folder is called.
func toJudgeIt(command, folder string) string {
	return "; to judge it, run: " + command + " " + text.ShellPath(folder) + " | machineguard check -"
}

// ourWords include a health check's fields, as a patch may have nothing else.
var ourWords = []string{
	"machine.openshift.io/", "machinehealthcheck", "machineset", "nodehealthcheck", "guardpolicy",
	"maxunhealthy", "unhealthyconditions", "nodestartuptimeout",
}

// mentionsOurs spares a must-gather's other files the parser, and a chart's other templates its errors.
func mentionsOurs(data []byte) bool {
	// Without its zero bytes, a file in an encoding that oc cannot read is noticed, and then refused.
	data = bytes.ToLower(bytes.ReplaceAll(data, []byte{0}, nil))
	return slices.ContainsFunc(ourWords, func(word string) bool {
		// The plurals are in roles and the names of folders.
		return bytes.Count(data, []byte(word)) > bytes.Count(data, []byte(word+"s"))
	})
}
