package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// manualPages returns the text of each page, by its path.
func manualPages(t *testing.T) map[string]string {
	t.Helper()
	paths, err := filepath.Glob("../../docs/*.md")
	reference, _ := filepath.Glob("../../docs/reference/*.md") // the links to it show if it is missing
	if paths = append(paths, reference...); err != nil || len(paths) == 0 {
		t.Fatalf("no pages: %v", err)
	}
	pages := map[string]string{}
	for _, path := range append(paths, "../../README.md", "../../CHANGELOG.md", "../../examples/README.md", "../../examples/helm/README.md") {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		pages[path] = string(text)
	}
	return pages
}

func TestTheManualUsesOnlyFlagsThatItsCommandsHave(t *testing.T) {
	commandLine := regexp.MustCompile("crdshift ([^`|#\n]+)")
	for path, text := range manualPages(t) {
		for _, line := range commandLine.FindAllStringSubmatch(strings.ReplaceAll(text, "\\\n", ""), -1) {
			cmd, args, err := newRootCommand("crdshift").Find(strings.Fields(line[1]))
			if err != nil || !cmd.HasParent() {
				continue // prose, or the command completion, which cobra adds later
			}
			for _, arg := range args {
				name, _, _ := strings.Cut(strings.TrimLeft(arg, "-"), "=")
				lacksLong := strings.HasPrefix(arg, "--") && cmd.Flags().Lookup(name) == nil
				lacksShort := len(arg) == 2 && arg[0] == '-' && cmd.Flags().ShorthandLookup(name) == nil
				if lacksLong || lacksShort {
					t.Errorf("%s: %s has no flag %s", path, cmd.CommandPath(), arg)
				}
			}
		}
	}
}

func TestEveryLinkOfTheManualLeadsSomewhere(t *testing.T) {
	pages, link := manualPages(t), regexp.MustCompile(`\]\(([^)#]*)#?([^)]*)\)`)
	for path, text := range pages {
		for _, parts := range link.FindAllStringSubmatch(text, -1) {
			target, anchor := path, parts[2]
			if parts[1] != "" {
				target = filepath.Join(filepath.Dir(path), parts[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", path, err)
			} else if anchor != "" && !slices.Contains(anchorsIn(pages[target]), anchor) {
				t.Errorf("%s: %s has no heading for #%s", path, target, anchor)
			}
		}
	}
}

func TestTheREADMELinksToEveryPage(t *testing.T) {
	pages := manualPages(t)
	for path := range pages {
		if name := strings.TrimPrefix(path, "../../"); strings.HasPrefix(name, "docs/") && !strings.Contains(pages["../../README.md"], "]("+name+")") {
			t.Errorf("it lacks %s", name)
		}
	}
}

// anchorsIn returns those that GitHub makes of a page's headings.
func anchorsIn(page string) (anchors []string) {
	punctuation := regexp.MustCompile(`[^\w -]`)
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)$`).FindAllStringSubmatch(page, -1) {
		words := punctuation.ReplaceAllString(strings.ToLower(heading[1]), "")
		anchors = append(anchors, strings.ReplaceAll(words, " ", "-"))
	}
	return anchors
}
