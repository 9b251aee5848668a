package text

import (
	"testing"
	"time"
)

func TestText(t *testing.T) {
	for _, tc := range []struct{ got, want string }{
		{Clip("short", 5), "short"},
		{Clip("aéééé", 7), "aé..."},
		{Plain("a\x1b[2J\r\n\u202eé 'b'"), `a\x1b[2J\r\n\u202eé 'b'`},
		{Quote("a\"\n"), `"a\"\n"`},
		{List([]string{"a", "b"}, 2), "a, b"},
		{List([]string{"a", "b", "c"}, 1), "a and 2 more"},
		{Count(1, "pod"), "1 pod"},
		{Count(0, "pod"), "0 pods"},
		{Duration(10 * time.Second), "10s"},
		{Duration(10 * time.Minute), "10m"},
		{Duration(2 * time.Hour), "2h"},
		{Duration(90 * time.Minute), "1h30m"},
		{Time(time.Unix(0, 0).In(time.FixedZone("", 3600))), "1970-01-01T00:00:00Z"},
	} {
		if tc.got != tc.want {
			t.Errorf("got %q, want %q", tc.got, tc.want)
		}
	}
}
