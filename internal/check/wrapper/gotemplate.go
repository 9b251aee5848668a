package wrapper

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"text/template/parse"

	"github.com/machineguard/machineguard/internal/check/document"
)

// maxActions keeps the template parser's recursion within its stack.
const maxActions = 10_000

// hubValue is Unknown until the second rendering is done. It is a word, as it may land inside another expression.
const hubValue = "_templatedOnTheHub_"

// TemplateError is the error of text that cannot be read until it is rendered.
type TemplateError struct{ error }

// Parsed is the YAML or JSON inside a string.
type Parsed struct {
	// Versions holds one value, or as many as it takes to show every branch of a template.
	Versions []*document.Node
	// Conditional is true if the template has an if, a with or a range.
	Conditional bool
	// Err may come with Versions, if only some of the text could be read.
	Err error
}

// ParseString reads the document inside a string. Nothing of a template is run: each expression gives Unknown.
func ParseString(s *document.Node, templated bool, budget *Budget) Parsed {
	whole := page{text: s.Text}
	for i := range strings.Count(s.Text, "\n") + 1 {
		if whole.lines = append(whole.lines, s.Line); s.Block {
			whole.lines[i] += i + 1
		}
	}
	r := renderer{budget: budget}
	pages := []page{whole}
	if templated = templated && strings.Contains(s.Text, "{{"); templated {
		pages = nil
		// ACM's hub renders its own expressions first.
		for _, p := range r.render(whole, "{{hub", "hub}}", hubValue) {
			pages = append(pages, r.render(p, "{{", "}}", Unknown)...)
		}
	}
	var parsed Parsed
	for _, p := range pages {
		nodes, err := document.ParseAll([]byte(shapeBlocks(strings.ReplaceAll(p.text, hubValue, Unknown))))
		if err != nil {
			r.err = fmt.Errorf("has text that, at line %d, %s", p.source(err.Line), err.Message)
		}
		for _, n := range nodes {
			if !budget.Spend(n.Size) {
				return Parsed{Err: ErrBudget}
			}
			if n = n.Moved(s.File, p.source); r.conditional {
				n = n.Rewrite(forgetRepeats)
			}
			parsed.Versions = append(parsed.Versions, n)
		}
	}
	if parsed.Conditional, parsed.Err = r.conditional, r.err; templated && r.err != nil {
		parsed.Err = TemplateError{r.err}
	}
	return parsed
}

// forgetRepeats makes unknown a key that two ifs both set, as only one of them will.
func forgetRepeats(n *document.Node) {
	repeated := map[string]bool{}
	for _, r := range n.Repeats {
		repeated[r.Key] = true
	}
	for i, f := range n.Fields {
		if repeated[f.Key] {
			n.Fields[i].Value = f.Value.Saying(Unknown)
		}
	}
	n.Repeats = nil
}

// page is text, with the line of the file that each of its lines came from.
type page struct {
	text  string
	lines []int
}

func (p page) source(line int) int { return p.lines[min(max(line, 1), len(p.lines))-1] }

type renderer struct {
	budget      *Budget
	conditional bool
	err         error

	from page
	// unknown is what each expression gives.
	unknown string
	// starts holds the offset of each line of from.
	starts []int
	// shown holds the ifs whose first branch has been rendered in every form.
	shown map[*parse.BranchNode]bool
	out   strings.Builder
	lines []int
	// blank is true until the output's last line has more than indentation.
	blank bool
}

// render returns as many versions of a template as it takes to show each of its branches once.
func (r *renderer) render(from page, left, right, unknown string) (versions []page) {
	if strings.Count(from.text, "{{")+strings.Count(from.text, "(") > maxActions {
		r.err = fmt.Errorf("has over %d template expressions", maxActions)
		return nil
	}
	tree, defined := parse.New(""), map[string]*parse.Tree{}
	tree.Mode = parse.SkipFuncCheck
	if _, err := tree.Parse(from.text, left, right, defined); err != nil {
		r.err = errors.New("is not a valid template: line " + strings.TrimPrefix(err.Error(), "template: :"))
		return nil
	}
	for name, definition := range defined {
		if name != "" && strings.Contains(definition.Root.String(), "kind") {
			r.err = errors.New(`has an object inside a "define"`)
		}
	}
	r.from, r.unknown, r.starts, r.shown = from, unknown, []int{0}, map[*parse.BranchNode]bool{}
	for line := range strings.Lines(from.text) {
		r.starts = append(r.starts, r.starts[len(r.starts)-1]+len(line))
	}
	for done := false; !done && r.budget.Spend(len(from.text)); {
		r.out.Reset()
		r.lines, r.blank = []int{from.lines[0]}, true
		done = r.list(tree.Root)
		versions = append(versions, page{r.out.String(), r.lines})
	}
	return versions
}

// list reports whether every branch in it has now been rendered.
func (r *renderer) list(list *parse.ListNode) (done bool) {
	done = true
	for _, node := range list.Nodes {
		switch n := node.(type) {
		case *parse.TextNode:
			at := int(n.Pos)
			for line := range strings.Lines(string(n.Text)) {
				r.write(line, at)
				at += len(line)
			}
		case *parse.ActionNode:
			// An assignment prints nothing, and nor do these two functions.
			if first := n.Pipe.Cmds[0].Args[0].String(); len(n.Pipe.Decl) == 0 && first != "skipObject" && first != "fail" {
				r.expression(n)
			}
		case *parse.TemplateNode:
			r.write(r.unknown, int(n.Pos))
		case *parse.IfNode:
			done = r.branch(&n.BranchNode) && done
		case *parse.WithNode:
			done = r.branch(&n.BranchNode) && done
		case *parse.RangeNode:
			done = r.branch(&n.BranchNode) && done
		}
	}
	return done
}

func (r *renderer) branch(b *parse.BranchNode) (done bool) {
	r.conditional = true
	switch {
	case b.ElseList == nil:
		return r.list(b.List)
	case r.shown[b]:
		return r.list(b.ElseList)
	}
	r.shown[b] = r.list(b.List)
	return false
}

// expression heeds a last "indent" or "nindent", which decides where in the document the value goes.
func (r *renderer) expression(n *parse.ActionNode) {
	args, indent := n.Pipe.Cmds[len(n.Pipe.Cmds)-1].Args, ""
	if name := args[0].String(); len(args) > 1 && (name == "indent" || name == "nindent") {
		if width, literal := args[1].(*parse.NumberNode); literal && width.Uint64 < 200 {
			if indent = strings.Repeat(" ", int(width.Uint64)); name == "nindent" {
				r.write("\n", int(n.Pos))
			}
		}
	}
	r.write(indent+r.unknown, int(n.Pos))
}

// write takes one line or less, and its offset in the template.
func (r *renderer) write(s string, at int) {
	if r.blank && strings.TrimSpace(s) != "" {
		line, _ := slices.BinarySearch(r.starts, at+1)
		r.lines[len(r.lines)-1], r.blank = r.from.source(line), false
	}
	if r.out.WriteString(s); strings.HasSuffix(s, "\n") {
		r.lines, r.blank = append(r.lines, r.lines[len(r.lines)-1]), true
	}
}

// shapeBlocks makes a line that is only an expression fit its neighbours, as an entry of their list or of their map.
func shapeBlocks(text string) string {
	if !strings.Contains(text, Unknown) {
		return text
	}
	lines := strings.Split(text, "\n")
	indent := func(line string) string { return line[:len(line)-len(strings.TrimLeft(line, " "))] }
	alone := func(line string) bool {
		return strings.Contains(line, Unknown) && strings.TrimSpace(strings.ReplaceAll(line, Unknown, "")) == ""
	}
	// latest holds the last line seen at each indentation.
	latest := map[string]string{}
	for i, line := range lines {
		if !alone(line) {
			if content := strings.TrimSpace(line); content != "" && content[0] != '#' {
				latest[indent(line)] = line
				// The keys of a list's entry start after its dash.
				delete(latest, indent(line)+"  ")
			}
			continue
		}
		entry, next := indent(line)+"- ", lines[min(i+1, len(lines)-1)]
		if lines[i] = indent(line) + Unknown + ": " + Unknown; strings.HasPrefix(next, entry) || strings.HasPrefix(latest[indent(line)], entry) {
			lines[i] = entry + Unknown
		}
	}
	return strings.Join(lines, "\n")
}
