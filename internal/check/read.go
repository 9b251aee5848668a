package check

import (
	"bytes"
	"io"
	"runtime"
	"slices"
	"sync"

	"github.com/machineguard/machineguard/internal/check/document"
)

// piece is what came of one part of a file. Its worker has it to itself.
type piece struct {
	file    string
	part    document.Part
	err     *document.Error
	objects []*object
	skipped []string
}

// readFiles parses on every core, and returns the objects in the order of the input.
func readFiles(files []file, stdin io.Reader, namespace string, report *Report) []*object {
	queue := make(chan *piece, 64)
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for p := range queue {
				p.parse(namespace)
			}
		})
	}
	var pieces []*piece
	for _, f := range files {
		data, err := f.read(stdin)
		if err != nil {
			report.unreadable(f.path, 0, cause(err))
			continue
		}
		if data = document.Decode(data); !f.named && !mentionsOurs(data) {
			report.skip("file with nothing of the Machine API in it", f.path)
			continue
		}
		for part := range document.Split(data) {
			if part.Blank() {
				continue
			}
			p := &piece{file: f.path, part: part}
			pieces = append(pieces, p)
			queue <- p
		}
	}
	close(queue)
	workers.Wait()

	var objects []*object
	for _, p := range pieces {
		if p.err != nil {
			report.unreadable(p.file, p.err.Line, p.err.Message)
		}
		for _, what := range p.skipped {
			report.skip(what, p.file)
		}
		objects = append(objects, p.objects...)
	}
	return objects
}

func (p *piece) parse(namespace string) {
	var nodes []*document.Node
	nodes, p.err = p.part.Parse()
	p.part = document.Part{}
	for _, n := range nodes {
		p.take(n, identity{n.Word("apiVersion"), n.Word("kind")}, namespace)
	}
}

// mentionsOurs spares a must-gather's other files the parser, and a chart's other templates its errors.
func mentionsOurs(data []byte) bool {
	data = bytes.ToLower(data)
	return slices.ContainsFunc([]string{"machinehealthcheck", "machineset", "guardpolicy", "machine.openshift.io"}, func(word string) bool {
		return bytes.Contains(data, []byte(word))
	})
}
