package convert

import (
	"fmt"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"
)

func TestTheDiffOfALongFileShowsOnlyWhatChanged(t *testing.T) {
	const objects = 1000
	var before string
	for i := range objects {
		before += fmt.Sprintf("---\nkind: Widget\nname: w%d\nspec:\n  size: 2\n", i)
	}
	after := strings.ReplaceAll(before, "  size:", "  limits:\n    size:")
	if got, err := udiff.Apply(before, lineEdits(before, after)); err != nil || got != after {
		t.Errorf("the edits give another text: %v", err)
	}
	diff, err := (&File{Name: "f", Before: []byte(before), After: []byte(after)}).Diff()
	if removed := strings.Count(diff, "\n-"); err != nil || removed != objects {
		t.Errorf("it removes %d lines, want %d: %v", removed, objects, err)
	}
}
