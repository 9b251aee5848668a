package policies

import "testing"

func TestPoolSize(t *testing.T) {
	large, unprovisioned := labelled(labelType, "large"), Group{Labels: workerLabels("a"), Count: 2}
	loose := Pool{Machines: []Group{running(2, "a")}}
	for _, c := range []struct {
		name     string
		selector fields
		pools    []Pool
		want     reach
	}{
		{"desired, not present", inPool("a"), []Pool{set("a", 6, 0, running(2, "a"))}, reach{6, 6, 0}},
		{"scaling down", inPool("a"), []Pool{set("a", 2, 0, running(6, "a"))}, reach{2, 2, 0}},
		{"by template", inPool("a"), []Pool{set("a", 4, 9), set("b", 5, 0)}, reach{4, 9, 0}},
		{"sets and loose Machines", labelled(labelRole, "worker"), []Pool{loose, set("a", 4, 9), set("b", 5, 0)}, reach{11, 16, 0}},
		{"only Machines", inPool("a"), []Pool{loose}, reach{2, 2, 0}},
		{"labels yet to come", large, []Pool{set("a", 5, 0, running(1, "a", labelType, "large"), unprovisioned)}, reach{5, 5, 0}},
		{"part of a set", large, []Pool{set("a", 5, 9, running(1, "a", labelType, "large"), running(4, "a", labelType, "small"))}, reach{1, 1, 0}},
		{"the template alone matches", term(labelType, "NotIn", "large"), []Pool{set("a", 5, 0, running(5, "a", labelType, "large"))}, reach{}},
		{"a value listed twice", term(labelPool, "In", "a", "a"), []Pool{loose, set("b", 1, 0), set("c", 1, 0)}, reach{2, 2, 0}},
		{"control plane", term(labelRole, "Exists"), []Pool{masters(3), set("a", 4, 0)}, reach{7, 7, 3}},
	} {
		f := NewFleet(c.pools, nil)
		if got := f.measure(f.selectedBy(check(fields{"selector": c.selector}))); got != c.want {
			t.Errorf("%s: got %+v, want %+v", c.name, got, c.want)
		}
	}
}
