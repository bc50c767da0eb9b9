package test

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/files/input"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/test/ownwebhook"
)

// A sample is an object from a golden file.
type sample struct {
	gvk    schema.GroupVersionKind
	object map[string]any
}

// A goldenCase is X.in.yaml, with X.golden.yaml or X.error. A name is empty if its file does not exist.
type goldenCase struct {
	stem, in, golden, failure string
	// pair is set for a line of a .jsonl file, which holds both objects.
	pair *pair
}

type pair struct {
	In  *jsontree.Node `json:"in"`
	Out *jsontree.Node `json:"out"`
}

// readPairs returns a case for each line of a file.
func readPairs(path string) (cases []*goldenCase, _ error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	for i, line := range strings.Split(text, "\n") {
		if strings.TrimSpace(line) == "" {
			continue
		}
		name, p := fmt.Sprintf("%s:%d", path, i+1), new(pair)
		if err := json.Unmarshal([]byte(line), p); err != nil || !p.In.Is(jsontree.Object) || !p.Out.Is(jsontree.Object) {
			if cases == nil && !strings.Contains(line, `"in"`) {
				return nil, nil // the file is for something else
			}
			return nil, fmt.Errorf(`%s: a line has to be {"in": OBJECT, "out": OBJECT}`, name)
		}
		cases = append(cases, &goldenCase{stem: name, in: name, golden: name, pair: p})
	}
	return cases, nil
}

// read returns the objects of a case that has an input.
func (c *goldenCase) read() (inputs, wanted []*jsontree.Node, err error) {
	if c.pair != nil {
		return []*jsontree.Node{c.pair.In}, []*jsontree.Node{c.pair.Out}, nil
	}
	if inputs, err = readObjects(c.in); err == nil && c.golden != "" {
		wanted, err = readObjects(c.golden)
	}
	return inputs, wanted, err
}

// Examples returns each object of the golden files in a directory with the one of its name that it becomes.
func Examples(dir string) (examples []ownwebhook.Example, _ error) {
	cases, err := findCases(dir)
	if err != nil {
		return nil, err
	}
	for _, c := range slices.DeleteFunc(cases, func(c *goldenCase) bool { return c.in == "" || c.golden == "" }) {
		inputs, wanted, err := c.read()
		if err != nil {
			return nil, err
		}
		for _, object := range inputs {
			isResult := func(n *jsontree.Node) bool {
				return len(inputs)+len(wanted) == 2 || engine.Describe(n) == engine.Describe(object)
			}
			if i := slices.IndexFunc(wanted, isResult); i >= 0 {
				examples = append(examples, ownwebhook.Example{In: object, Out: wanted[i]})
			}
		}
	}
	return examples, nil
}

var goldenExtensions = []string{".yaml", ".yml"}

// findCases returns the cases below dir in natural order.
func findCases(dir string) ([]*goldenCase, error) {
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return nil, fmt.Errorf("%s is a file: give the directory that holds the golden files", dir)
	}
	var cases []*goldenCase
	byStem := map[string]*goldenCase{}
	of := func(stem string) *goldenCase {
		if byStem[stem] == nil {
			byStem[stem] = &goldenCase{stem: stem}
			cases = append(cases, byStem[stem])
		}
		return byStem[stem]
	}
	// The separator makes WalkDir follow dir if it is a link.
	root := dir + string(filepath.Separator)
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == root {
			return err
		}
		if hidden := strings.HasPrefix(entry.Name(), "."); hidden && entry.IsDir() {
			return filepath.SkipDir
		} else if hidden || entry.IsDir() {
			return nil
		}
		if strings.HasSuffix(path, ".jsonl") {
			lines, err := readPairs(path)
			cases = append(cases, lines...)
			return err
		}
		if stem, ok := strings.CutSuffix(path, ".error"); ok {
			of(stem).failure = path
		}
		for _, extension := range goldenExtensions {
			if stem, ok := strings.CutSuffix(path, ".in"+extension); ok {
				if of(stem).in != "" {
					return fmt.Errorf("%s and %s would share one golden file: rename one", of(stem).in, path)
				}
				of(stem).in = path
			} else if stem, ok := strings.CutSuffix(path, ".golden"+extension); ok {
				of(stem).golden = path
			}
		}
		return nil
	})
	if err == nil && len(cases) == 0 {
		err = fmt.Errorf("%s holds no golden files: name an input X.in.yaml, and write its X.golden.yaml with --update", dir)
	}
	slices.SortFunc(cases, func(a, b *goldenCase) int { return input.CompareNatural(a.stem+".x", b.stem+".x") })
	return cases, err
}

// runGoldenFiles adds their outcomes to report, and returns their objects.
func runGoldenFiles(report *Report, set *engine.Set, opts Options, u usage) ([]sample, error) {
	cases, err := findCases(opts.GoldenDir)
	if err != nil {
		return nil, err
	}
	var samples []sample
	for _, c := range cases {
		run := goldenRun{goldenCase: c, set: set, update: opts.Update && c.pair == nil, ignoreZero: opts.IgnoreZero, usage: u}
		if err := run.run(); err != nil {
			return nil, err
		}
		outcome := Golden{File: c.name(), Result: Passed}
		if run.finding != nil {
			run.finding.Severity, run.finding.Subject, outcome.Result = Error, c.name(), Failed
			run.finding.position.File = c.name()
			report.Findings = append(report.Findings, *run.finding)
		} else if run.updated {
			outcome.Result = Updated
		}
		report.Golden = append(report.Golden, outcome)
		if c.failure != "" {
			continue
		}
		for _, object := range slices.Concat(run.inputs, run.outputs) {
			samples = append(samples, sample{typeOf(object), object.Map()})
		}
	}
	return samples, nil
}

func (c *goldenCase) name() string {
	if c.in != "" {
		return c.in
	}
	return c.golden + c.failure
}

func typeOf(object *jsontree.Node) schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(object.Get("apiVersion").Text(), object.Get("kind").Text())
}

func readObjects(path string) ([]*jsontree.Node, error) {
	docs, err := input.Read(path)
	if err != nil {
		return nil, err
	}
	objects := make([]*jsontree.Node, len(docs))
	for i, doc := range docs {
		data, err := doc.JSON()
		if err != nil {
			return nil, err
		}
		if objects[i], err = jsontree.Parse(data); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, doc.Line, err)
		}
	}
	return objects, nil
}

func readText(path string) (string, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	text, _, err := input.Decode(path, data)
	return string(text), err
}
