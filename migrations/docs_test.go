package migrations_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func readText(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestEveryCodeIsExportedUnderItsNameAndDocumented(t *testing.T) {
	exported, manual := readText(t, "codes.go"), readText(t, "../docs/reference/problems.md")
	codes := regexp.MustCompile(`(\w+) += "(\w+)"`).FindAllStringSubmatch(readText(t, "../internal/migrate/problem/codes.go"), -1)
	equal(t, "the number of exported codes", len(codes), strings.Count(exported, " = problem."))
	for _, code := range codes {
		name, value := code[1], code[2]
		if name != value || !strings.Contains(exported, "Code"+name+" = problem."+name+"\n") || !strings.Contains(manual, "`"+value+"`") {
			t.Errorf("the code %s has another name, or is not exported, or is not in docs/reference/problems.md", value)
		}
	}
}

func TestTheDocsGiveTheVersionsThatAnImporterGets(t *testing.T) {
	required := readText(t, "../go.mod")
	rows := regexp.MustCompile("(?m)^\\| `(.+)` \\| (v[\\d.]+) \\|$").FindAllStringSubmatch(readText(t, "../docs/library.md"), -1)
	if len(rows) == 0 {
		t.Fatal("docs/library.md has no table of versions")
	}
	for _, row := range rows {
		for module := range strings.SplitSeq(row[1], "`, `") {
			if !strings.Contains(required, "\t"+module+" "+row[2]+"\n") {
				t.Errorf("docs/library.md says %s %s, and go.mod does not", module, row[2])
			}
		}
	}
}
