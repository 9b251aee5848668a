package document

import "slices"

// Rewrite returns a copy of the tree. change may alter the copy of each node, and sees its children first.
func (n *Node) Rewrite(change func(*Node)) *Node {
	c := *n
	c.Items, c.Fields, c.Repeats = slices.Clone(n.Items), slices.Clone(n.Fields), slices.Clone(n.Repeats)
	for i, item := range c.Items {
		c.Items[i] = item.Rewrite(change)
	}
	for i, f := range c.Fields {
		c.Fields[i].Value = f.Value.Rewrite(change)
	}
	change(&c)
	return &c
}

// Moved returns a copy of the tree in another file, with each line changed.
func (n *Node) Moved(file string, line func(int) int) *Node {
	return n.Rewrite(func(c *Node) {
		// A block's lines may not stay together.
		c.Block = c.Block && line(c.Line+1) == line(c.Line)+1
		c.File, c.Line = file, line(c.Line)
		for i, f := range c.Fields {
			c.Fields[i].Line = line(f.Line)
		}
		for i, r := range c.Repeats {
			c.Repeats[i].FirstLine, c.Repeats[i].Line = line(r.FirstLine), line(r.Line)
		}
	})
}

// MovedTo returns a copy of the tree that lies wholly on the line of another node.
func (n *Node) MovedTo(at *Node) *Node { return n.Moved(at.File, func(int) int { return at.Line }) }

// With returns a copy of a map in which a key has another value or, given nil, is gone.
func (n *Node) With(key string, value *Node) *Node {
	c := *n
	c.Fields = slices.DeleteFunc(slices.Clone(n.Fields), func(f Field) bool { return f.Key == key })
	if value != nil {
		c.Fields = append(c.Fields, Field{Key: key, Line: value.Line, Value: value})
	}
	return &c
}

// Plus returns a copy of a list with more items.
func (n *Node) Plus(items ...*Node) *Node {
	c := *n
	c.Items = slices.Concat(n.Items, items)
	return &c
}

// Empty returns a map, a list or a null in the place of n.
func (n *Node) Empty(kind Kind) *Node { return &Node{Kind: kind, File: n.File, Line: n.Line} }

// Saying returns a string in the place of n.
func (n *Node) Saying(text string) *Node {
	return &Node{Kind: String, File: n.File, Line: n.Line, Text: text, Scalar: text}
}

// Equal compares values, wherever they were typed. Either may be nil.
func Equal(a, b *Node) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.Kind == b.Kind && a.Scalar == b.Scalar && len(a.Fields) == len(b.Fields) && slices.EqualFunc(a.Items, b.Items, Equal) &&
		!slices.ContainsFunc(a.Fields, func(f Field) bool { return !Equal(f.Value, b.Get(f.Key)) })
}
