package migrations_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/crdshift/crdshift/conversion"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/migrations"
)

// play is one story, on the simulator or on a real server.
type play struct {
	testing.TB
	story
	group  string
	config *rest.Config
	stored func(group, plural string) (map[string][]byte, error)
	// lagging returns a second server that keeps the CRDs as they are now, and laggard is that from before the disturbed command.
	lagging func() *rest.Config
	laggard *rest.Config
	plant   func(http.RoundTripper) http.RoundTripper
	options migrations.Options

	definitions [2]*definition
	model       map[string]*widget
	// isConfirmed is true once the disturbed run has had its last look at the objects.
	isConfirmed bool
	// wasBridged is true if it had changed the CRD by the time of the action, and so had its hold.
	wasBridged, wasDisturbed, wasNamed bool
	transcript                         []string
	violation                          string
}

var reshapingFiles = sync.OnceValue(func() map[string]string {
	files := map[string]string{}
	for _, name := range []string{"old-crd.yaml", "new-crd.yaml", "migration.yaml"} {
		data, err := os.ReadFile(filepath.Join("../testdata/reshaping", name))
		if err == nil {
			data, err = yaml.YAMLToJSON(data)
		}
		if err != nil {
			panic(err)
		}
		files[name] = string(data)
	}
	return files
})

func newPlay(tb testing.TB, s story, group string, config *rest.Config, stored func(string, string) (map[string][]byte, error)) *play {
	return &play{TB: tb, story: s, group: group, config: config, stored: stored, model: map[string]*widget{}, options: migrations.Options{Settle: -1}}
}

func (p *play) must(err error) {
	if err != nil {
		p.Helper()
		p.Fatalf("%s: %v", p.story, err)
	}
}

func (p *play) versionOf(in shape) string { return [2]string{"v1", p.version}[in] }

// setUp installs the old CRD, and the objects a and b.
func (p *play) setUp() {
	text := func(name string) []byte {
		return []byte(strings.NewReplacer("example.com", p.group, `"to":"v1"`, `"to":"`+p.version+`"`).Replace(reshapingFiles()[name]))
	}
	p.must(errors.Join(json.Unmarshal(text("old-crd.yaml"), &p.definitions[oldShape]), json.Unmarshal(text("new-crd.yaml"), &p.definitions[newShape])))
	p.definitions[newShape].Spec.Versions[0].Name = p.version
	converter, err := conversion.Load(fstest.MapFS{"m.json": {Data: text("migration.yaml")}})
	p.must(err)
	p.options.CRDs, p.options.Converter, p.options.Concurrency = p.definitions[newShape:], converter, 1
	p.options.OwnedResources = []schema.GroupResource{{Group: p.group, Resource: "widgets"}}

	p.request(p.config, "gitops", http.MethodPost, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", p.definitions[oldShape])
	for deadline := time.Now().Add(time.Minute); !p.create("a", oldShape) && time.Now().Before(deadline); {
		time.Sleep(100 * time.Millisecond)
	}
	p.patch(p.config, "operator", oldShape, "hint", "h")
	p.patch(p.config, "operator", oldShape, "legacy", "l")
	p.patch(p.config, "operator", oldShape, "ready", 2.0)
	p.transcript = nil
}

// request returns the reply, or nil for a refusal. method may be a type of patch.
func (p *play) request(config *rest.Config, manager, method, path string, body any) (reply map[string]any) {
	data, err := json.Marshal(body)
	p.must(err)
	path, query, _ := strings.Cut(path, "?")
	contentType := "application/json"
	if strings.Contains(method, "/") {
		method, contentType = http.MethodPatch, method
	}
	request, err := http.NewRequestWithContext(p.Context(), method, strings.TrimSuffix(config.Host, "/")+path+"?fieldManager="+manager+"&"+query, bytes.NewReader(data))
	p.must(err)
	request.Header.Set("Content-Type", contentType)
	if body == nil {
		request.Body, request.ContentLength = nil, 0
	}
	client, err := rest.HTTPClientFor(config)
	p.must(err)
	response, err := client.Do(request)
	p.must(err)
	defer response.Body.Close()
	isTaken := response.StatusCode < http.StatusMultipleChoices
	if method != http.MethodGet {
		p.transcript = append(p.transcript, fmt.Sprint(manager, " ", method, " ", path, " is taken: ", isTaken, ", is forbidden: ", response.StatusCode == http.StatusForbidden))
	}
	if isTaken {
		p.must(json.NewDecoder(response.Body).Decode(&reply))
	}
	return reply
}

func (p *play) path(in shape, name string) string {
	return strings.TrimSuffix(fmt.Sprintf("/apis/%s/%s/namespaces/%s/widgets/%s", p.group, p.versionOf(in), namespace, name), "/")
}

// run calls the library. disturb, which may be nil, is called ahead of each write and after it. If it returns true, the run is killed.
func (p *play) run(command string, disturb func(r *http.Request, hasLanded bool) (kill bool)) *migrations.Report {
	ctx, cancel := context.WithCancel(p.Context())
	defer cancel()
	var filesAtKill []string
	config := rest.CopyConfig(p.config)
	config.Wrap(p.plant)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			if ctx.Err() != nil { // whatever a dead process tries has no effect
				return &http.Response{StatusCode: http.StatusTeapot, Body: http.NoBody, Request: r}, nil
			}
			var body []byte
			if r.Body != nil {
				body, _ = io.ReadAll(r.Body)
				r.Body = io.NopCloser(bytes.NewReader(body))
			}
			mayDisturb := disturb != nil && isWork(call{Request: r, body: body})
			if mayDisturb {
				p.isConfirmed = p.isConfirmed || bytes.Contains(body, []byte("-verified-")) || bytes.Contains(body, []byte("-restored-"))
				disturb(r, false)
			}
			response, err := next.RoundTrip(r)
			if mayDisturb && err == nil && response.StatusCode < http.StatusMultipleChoices {
				if disturb(r, true) {
					filesAtKill = p.backupFiles()
					cancel()
				}
			}
			return response, err
		})
	})
	var report *migrations.Report
	var err error
	if command == "migrate" {
		report, err = migrations.Migrate(ctx, config, p.options)
	} else {
		report, err = migrations.Rollback(ctx, config, "widgets."+p.group, p.options)
	}
	if ctx.Err() != nil {
		for _, file := range p.backupFiles() {
			if !slices.Contains(filesAtKill, file) { // a dead process cannot write to the disk either
				p.must(os.Remove(file))
			}
		}
		return nil
	}
	if report == nil {
		p.must(err)
		return nil
	}
	var codes []string
	for _, problem := range report.Problems {
		codes = append(codes, fmt.Sprint(problem.Code, problem.Objects, " ", regexp.MustCompile(`\d{8}-\S+`).ReplaceAllString(problem.Cause, "ID")))
	}
	p.transcript = append(p.transcript, fmt.Sprint(command, ": ", report.Outcome, codes))
	return report
}

func (p *play) backupFiles() []string {
	if p.options.BackupDir == "" {
		return nil
	}
	files, err := filepath.Glob(filepath.Join(p.options.BackupDir, "*", "*"))
	p.must(err)
	return files
}

// perform plays the story. isTheWrite picks the one at which the action comes.
func (p *play) perform(isTheWrite func(writes int, r *http.Request) bool) {
	p.setUp()
	if p.command == "rollback" {
		p.conclude("migrate", p.run("migrate", nil))
	}
	if p.lagging != nil {
		p.laggard = p.lagging()
	}
	writes := 0
	report := p.run(p.command, func(r *http.Request, hasLanded bool) bool {
		p.wasBridged = p.wasBridged || !p.wasDisturbed && hasLanded && r.Method == http.MethodPut
		// A run that goes on is disturbed after its reads. What comes before those is like an action after a kill.
		if isKill := p.then != ""; hasLanded != isKill {
			return false
		}
		if writes++; p.wasDisturbed || !isTheWrite(writes, r) {
			return false
		}
		if p.wasDisturbed = true; p.then == "" {
			actions[p.action](p)
		}
		return p.then != ""
	})
	if report != nil {
		p.conclude(p.command, report)
		return
	}
	time.Sleep(2 * time.Second) // the last change comes into force
	actions[p.action](p)
	p.conclude(p.then, p.run(p.then, nil))
}

// conclude judges a run, and does as its report says until one succeeds.
func (p *play) conclude(command string, report *migrations.Report) {
	in := map[string]shape{"migrate": newShape, "rollback": oldShape}[command]
	for tries := 1; len(report.Problems) > 0; tries++ {
		if strings.Contains(report.Problems[0].Cause, "no run that changed") { // it was killed before it had begun
			break
		}
		// Only a write that a lagging server has pruned while no run was looking gets past the hold.
		if p.hasHold && (p.wasBridged || !p.wasDisturbed) && !strings.Contains(p.action, "lagging") {
			p.violation = "the hold has let something through"
		}
		if tries > 3 {
			p.violation = "its cures do not lead to a success"
		}
		if p.violation != "" || !p.settle(report, in) {
			return
		}
		report = p.run(command, nil)
	}
	stored := p.etcd()
	for name, m := range p.model {
		if text := m.mismatch(stored[name], in); text != "" || stored[name]["apiVersion"] != p.group+"/"+p.versionOf(in) {
			p.violation = fmt.Sprintf("%s differs after a success:%s\n%v", name, text, stored[name])
		}
		if text := fmt.Sprint(stored[name]); strings.Contains(text, "crdshift") {
			p.violation = "the run has left its traces: " + text
		}
	}
	if len(stored) != len(p.model) {
		p.violation = fmt.Sprintf("etcd has %d objects, and the model %d", len(stored), len(p.model))
	}
	if p.hasHold && p.request(p.config, "", http.MethodGet, "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies/"+marks.HoldName("widgets."+p.group), nil) != nil {
		p.violation = "the hold stays after a success"
	}
}

// settle writes each named object anew from the model, as a person would from Git. Any other has to be whole, unless
// the run was cut short: the next one names those.
func (p *play) settle(report *migrations.Report, in shape) bool {
	stored := p.etcd()
	for name, m := range p.model {
		if fields := m.differences(stored[name]); len(fields) > 0 && !named(report.Problems, name) && !hasCode(report.Problems, migrations.CodeRunFailed) {
			p.violation = fmt.Sprintf("%s differs in %v, and is not named", name, fields)
			return false
		}
	}
	for _, problem := range report.Problems {
		for _, object := range problem.Objects {
			p.wasNamed = true
			p.rewrite(path.Base(object), in, annotationInCure.FindStringSubmatch(problem.Cure))
		}
	}
	return true
}

// rewrite gives an object the model's values in a shape, or in the other if the CRD takes only that.
func (p *play) rewrite(name string, in shape, annotation []string) {
	for _, in := range []shape{in, in.other()} {
		want, isTaken := p.model[name].render(in), true
		for _, part := range []struct{ field, subresource string }{{"spec", ""}, {"status", "/status"}} {
			object := p.request(p.config, "", http.MethodGet, p.path(in, name), nil)
			if isTaken = isTaken && object != nil; !isTaken {
				break
			}
			object[part.field] = want[part.field]
			delete(object, "crdshiftStoredAs")
			if annotation != nil {
				p.must(unstructured.SetNestedField(object, annotation[2], "metadata", "annotations", annotation[1]))
			}
			isTaken = p.request(p.config, "person", http.MethodPut, p.path(in, name)+part.subresource+"?fieldValidation=Strict", object) != nil
		}
		if isTaken {
			return
		}
	}
}

// etcd returns its objects, without what differs from one server to the next.
func (p *play) etcd() map[string]map[string]any {
	raw, err := p.stored(p.group, "widgets")
	p.must(err)
	return comparableObjects(p, raw, "resourceVersion")
}
