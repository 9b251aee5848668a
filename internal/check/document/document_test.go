package document

import (
	"bytes"
	"encoding/json"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"sigs.k8s.io/yaml"
)

func parse(input []byte) (nodes []*Node, first *Error) {
	text, _ := decode(bytes.NewReader(input))
	for part := range Split(text) {
		found, err := part.Parse()
		if nodes = append(nodes, found...); first == nil {
			first = err
		}
	}
	return nodes, first
}

func plain(n *Node) any {
	switch n.Kind {
	case Map:
		out := map[string]any{}
		for _, f := range n.Fields {
			out[f.Key] = plain(f.Value)
		}
		return out
	case List:
		out := []any{}
		for _, item := range n.Items {
			out = append(out, plain(item))
		}
		return out
	default:
		return n.Scalar
	}
}

var tricky = []string{
	"a: [yes, No, ON, off, y, N, True, FALSE, 'yes', !!str no, yEs]",
	"a: [010, 0x1f, 0o17, 0b11, 1_000, +1, -0, 1.0, 1e3, .5, 08, 1:30, 40%, 9223372036854775807]",
	"a: [~, null, Null, '', 2020-01-01, 2020-01-01T00:00:00Z, !!binary aGk=, !vault x]",
	"yes: a\n1: b\n1.5: c",
	"a: &x {b: 1, c: 2}\nd: {<<: *x, b: 3}\ne: {b: 3, <<: *x}\nf: {<<: [{b: 4}, *x]}\ng: *x",
	"a: |\n  one\n  --- two\nb: >-\n  three\n  four",
	"{a: 1, b: [c]}",
	`{"a": 1.0, "b": [null, true, "\u00e9"], "c": {}}`,
}

// oc reads YAML with sigs.k8s.io/yaml.
func TestValuesAreReadAsOCReadsThem(t *testing.T) {
	for _, input := range tricky {
		want, err := yaml.YAMLToJSON([]byte(input))
		if err != nil {
			t.Fatal(err)
		}
		nodes, problem := parse([]byte(input))
		if problem != nil || len(nodes) != 1 {
			t.Fatalf("%s: %d documents, %v", input, len(nodes), problem)
		}
		if got, _ := json.Marshal(plain(nodes[0])); string(got) != string(want) {
			t.Errorf("%s\n got %s\nwant %s", input, got, want)
		}
	}
}

func TestEncodings(t *testing.T) {
	const input = "# é\r\n---\r\na: é\r\n"
	wide := func(s string, width, at int) string {
		var out []byte
		for _, r := range s {
			unit := make([]byte, width)
			unit[at], unit[at^1] = byte(r), byte(r>>8)
			out = append(out, unit...)
		}
		return string(out)
	}
	for name, encoded := range map[string]string{
		"CRLF": input, "CR": strings.ReplaceAll(input, "\n", ""), "BOM": "\ufeff" + input, "joined BOM": "#\n---\n\ufeffa: é",
		"Latin-1 comment": "# \xe9\n---\na: é",
		"UTF-16LE":        wide("\ufeff"+input, 2, 0), "UTF-16BE": wide("\ufeff"+input, 2, 1),
	} {
		if nodes, err := parse([]byte(encoded)); err != nil || len(nodes) != 1 || nodes[0].Word("a") != "é" || nodes[0].Line != 3 {
			t.Errorf("%s: %v, %v", name, nodes, err)
		}
	}
	// oc cannot read these.
	for name, encoded := range map[string]string{
		"UTF-16LE with no mark": wide(input, 2, 0), "UTF-16BE with no mark": wide(input, 2, 1),
		"UTF-32LE": wide("\ufeff"+input, 4, 0), "UTF-32BE": wide("\ufeff"+input, 4, 3),
	} {
		if _, err := parse([]byte(encoded)); err == nil || !strings.Contains(err.Message, "save it as UTF-8") {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestLines(t *testing.T) {
	for _, input := range []string{
		"---\n# empty\n---\na:\n  b.c: 1\n  b:\n  - d: 1\n  - d: 2\n",
		"{}\n\n{\n\t\"a\": {\n\"b.c\": \"\\ud83d\\ude00\\/\",\n\"b\": [\n{\"d\": 1},\n{\"d\": 2}]}}",
	} {
		nodes, err := parse([]byte(input))
		if err != nil {
			t.Fatal(err)
		}
		for path, want := range map[string]int{"a": 4, "a.b.c": 5, "a.b": 6, "a.b[1].d": 8, "a.b[0].absent": 7, "a.b[9]": 6} {
			if _, _, got := nodes[len(nodes)-1].Find(path); got != want {
				t.Errorf("%q: %s is on line %d, want %d", input, path, got, want)
			}
		}
	}
}

func TestRepeats(t *testing.T) {
	for input, want := range map[string][]Repeat{
		"a: 1\nb: 1\na: 2":         {{"a", 1, 3}},
		"{\"a\": 1,\n\"a\": 2}":    {{"a", 1, 2}},
		"<<: {a: 1}\na: 2":         nil,
		"<<: {a: 1}\na: 3\n'a': 2": {{"a", 2, 3}},
	} {
		if nodes, err := parse([]byte(input)); err != nil || !reflect.DeepEqual(nodes[0].Repeats, want) || nodes[0].Word("a") != "2" {
			t.Errorf("%q: %+v, %v", input, nodes[0], err)
		}
	}
}

func aliasBomb() string {
	bomb := "a: &a [x, x, x, x, x, x, x, x]\n"
	for c := 'b'; c <= 'z'; c++ {
		bomb += string(c) + ": &" + string(c) + " [" + strings.Repeat("*"+string(c-1)+",", 8) + "]\n"
	}
	return bomb
}

var broken = map[string]string{
	"a: 1\n---\nb:\n\tc: 1":             "line 4 is indented with a tab",
	"a: 1\n---\nb: 1\n c: 2":            "line 4: is not valid YAML",
	"```yaml\na: 1\n```":                "line 1 is a Markdown fence",
	"a: 1\nb:\u00a0c\nd: 1":             "line 2 has a no-break space",
	"// note\n{\n\"a\": 1,\n\"b\": 2}":  "line 1 is a // comment",
	"a: 1\nb:\n  c:\n    d: 1\n   e: 1": "line 3: is not valid YAML: did not find expected key in the block that starts here",
	"a: {{ .Values.a }}":                "if this is a template",
	"{\n\"a\": 1,\n\"b\"":               "line 3: is not valid JSON: unexpected EOF",
	"%YAML 1.1\n---\na: 1":              "line 1 is a directive",
	"a: 1\n\ufeff---\nb: 1":             "line 2 starts with a byte order mark",
	"PK\x03\x04\x14":                    "control character",
	"a: &a [*a]":                        "inside its own anchor",
	"a: &a 1\n---\nb: *a":               "unknown anchor",
	"a: .inf":                           "JSON cannot hold",
	"a: !!int x":                        "does not fit its tag",
	"<<: 1":                             "not a map",
	aliasBomb():                         "aliases that expand",
	strings.Repeat("[", 300) + strings.Repeat("]", 300): "nested more than",
}

func TestErrorsNameTheCause(t *testing.T) {
	for input, want := range broken {
		if _, err := parse([]byte(input)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: %v, want %q", input, err, want)
		}
	}
}

func TestAHugeDocumentIsRefusedUnparsed(t *testing.T) {
	for name, input := range map[string]string{
		"a flow list":       "a: [" + strings.Repeat("a,", maxEntries) + "]",
		"mixed separators":  strings.Repeat("- [a, {b}]\n", maxEntries/4),
		"items of YAML":     "items:\n" + strings.Repeat("- a\n", 2*maxEntries),
		"indented items":    "items:\n" + strings.Repeat("  - a\n", 2*maxEntries),
		"items of JSON":     `{"items": [` + strings.Repeat("0,", 2*maxEntries) + "0]}",
		"one item too many": "items:\n- [" + strings.Repeat("a,", maxEntries) + "]\n",
	} {
		if nodes, err := parse([]byte(input)); len(nodes) > 0 || err == nil || !strings.Contains(err.Message, "limit of 250000 lines") {
			t.Errorf("%s: %d documents, %v", name, len(nodes), err)
		}
	}
}

func TestAHugeListIsReadItemByItem(t *testing.T) {
	const items = 30
	commas := strings.Repeat(",", maxEntries/10)
	object := `{"a": "` + commas + `", "b": 1}`
	for input, lastLine := range map[string]int{
		"apiVersion: v1\nitems:\n" + strings.Repeat("- a: x"+commas+"\n\n  b: 1\n", items) + "kind: List\n": 2 + 3*items,
		"---\nkind: List\nitems:\n" + strings.Repeat("  - a: x"+commas+"\n    b: 1\n", items):               3 + 2*items,
		`{"items": [` + strings.Repeat("\n"+object+",", items-1) + "\n" + object + `], "kind": "List"}`:     1 + items,
		`{"kind":"List","items":[` + strings.Repeat(object+",", items-1) + object + `]}`:                    1,
	} {
		nodes, err := parse([]byte(input))
		if err != nil || len(nodes) != items {
			t.Fatalf("%.30q: %d documents, %v", input, len(nodes), err)
		}
		last := nodes[items-1]
		if _, _, line := last.Find("items[0].b"); line != lastLine || last.Word("kind") != "List" || len(last.Get("items").Items) != 1 {
			t.Errorf("%.30q: the last item ends on line %d of a %q", input, line, last.Word("kind"))
		}
	}
}

// oc reads JSON with encoding/json, and we pass it on to the YAML parser.
func FuzzJSONIsReadAsOCReadsIt(f *testing.F) {
	for _, seed := range []string{
		`{"a": "\ud83d\ude00 \ud83d \\ud83d \/ \\/ \u0022 \u005c \u0000", "<<": {"b": 1}}`,
		"{\n\t\"a\":\t[\"\u007f \u0085 \u2028 \ufffe \U000e0001 \U0001f600\"]\n}",
		`{"a":1e3,"b":-0,"c":1E-2,"d":[],"e":"no","f":"# x: &y","g":12345678901234567890123}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, input string) {
		var want, got map[string]any
		// Refused by design: keys that YAML finds too long or too far from their colon, and deep nesting.
		refused := len(input) > maxDepth || regexp.MustCompile(`[\r\n]\s*:`).MatchString(input)
		if json.Unmarshal([]byte(input), &want) != nil || want == nil || !utf8.ValidString(input) || refused {
			return
		}
		nodes, problem := parse([]byte(input))
		if problem != nil {
			t.Fatal(problem)
		}
		encoded, _ := json.Marshal(plain(nodes[0]))
		if err := json.Unmarshal(encoded, &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %s, %v", encoded, err)
		}
	})
}

func FuzzParse(f *testing.F) {
	for _, seed := range tricky {
		f.Add([]byte(seed))
	}
	for seed := range broken {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		nodes, err := parse(input)
		if err != nil && (err.Line < 1 || err.Message == "") {
			t.Errorf("an error without a line or a cause: %+v", err)
		}
		for _, n := range nodes {
			if _, err := json.Marshal(plain(n)); err != nil || n.Line < 1 {
				t.Errorf("line %d: %v", n.Line, err)
			}
		}
	})
}
