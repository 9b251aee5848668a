package world

import (
	"go/build"
	"strings"
	"testing"
)

func TestTheJudgeSharesNothingWithTheProduct(t *testing.T) {
	here, err := build.ImportDir(".", 0)
	if err != nil || len(here.Imports) == 0 {
		t.Fatalf("found the imports %v: %v", here.Imports, err)
	}
	for _, path := range here.Imports {
		if strings.Contains(path, ".") {
			t.Errorf("it imports %s, which is not in the standard library", path)
		}
	}
}
