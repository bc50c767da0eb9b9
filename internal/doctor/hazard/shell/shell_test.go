package shell

import (
	"os/exec"
	"testing"
)

func TestACommandKeepsItsWordsAndItsCluster(t *testing.T) {
	out, err := exec.Command("sh", "-c", Flags{"--context", "it's prod"}.Command("printf", "<%s>", "$HOME; `id`", "", "*")).Output()
	if want := "<$HOME; `id`><><*><--context><it's prod>"; err != nil || string(out) != want {
		t.Errorf("got %s, %v; want %s", out, err, want)
	}
}
