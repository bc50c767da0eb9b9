package migrations_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/testutil/testcluster"
)

// The campaign runs the real program beside clients that write the very fields which the
// steps touch, disturbs it, and checks etcd against a model of the acknowledged writes.
// A seed fixes the choices, though not the timing. docs/developing.md has the verdict.
func TestCampaign(t *testing.T) {
	t.Parallel()
	cluster := testcluster.Shared(t)
	var second *laggard
	if cluster.Full {
		cluster = collectedCluster(t)
		second = &laggard{twin: sync.OnceValues(cluster.StartTwin)}
	}
	counts := &campaignCounts{byName: map[string]int{}}
	t.Cleanup(func() { t.Log(counts) })
	for _, seed := range seeds(t, 4) {
		method := campaignMethods[seed%len(campaignMethods)]
		t.Run(fmt.Sprint(seed, " ", method), func(t *testing.T) {
			t.Parallel()
			w := newWorldOn(t, cluster)
			if seed%2 == 0 {
				w.withNoHold()
			}
			counts.add(fmt.Sprintf("seeds: %s, with hold: %t", method, w.holds()))
			c := newCampaign(w, method, seed, counts)
			c.laggard = second
			c.play()
		})
	}
}

// seeds returns those from 1 to last, or those of CRDSHIFT_SEEDS.
func seeds(t *testing.T, last int) (all []int) {
	first := 1
	if text := os.Getenv("CRDSHIFT_SEEDS"); text != "" {
		if _, err := fmt.Sscanf(text, "%d-%d", &first, &last); err != nil {
			t.Fatalf("CRDSHIFT_SEEDS is %q, and has to be FIRST-LAST: %v", text, err)
		}
	}
	for seed := first; seed <= last; seed++ {
		all = append(all, seed)
	}
	return all
}

// The control: with no run, the model is right after every write. So a violation in the
// campaign is the migrator's doing.
func TestTheModelAgreesWithAClusterThatNobodyMigrates(t *testing.T) {
	t.Parallel()
	for name, in := range map[string]shape{"old shape": oldShape, "new shape": newShape} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			c := newClients(w, 1, &campaignCounts{byName: map[string]int{}})
			old, next := w.nestedReshaping(c.versions[newShape])
			w.install([2]*definition{old, next}[in])
			c.create(in, false)
			for range 300 {
				c.act(slices.Max(append(slices.Collect(maps.Keys(c.model)), "")), true)
				for name, object := range w.stored("widgets") {
					if text := c.model[name].mismatch(object, in); text != "" {
						t.Fatalf("%s differs:%s\nits writes:\n  %s", name, text, strings.Join(c.log[name], "\n  "))
					}
				}
			}
		})
	}
}

// campaignMethods has inPlace twice, since only there both shapes meet in one object.
var campaignMethods = []string{"inPlace", "acrossInPlace", "inPlace", "webhook", "hostedWebhook"}

type campaignCounts struct {
	mu     sync.Mutex
	byName map[string]int
}

func (c *campaignCounts) add(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.byName[name]++
}

func (c *campaignCounts) String() string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(c.byName)) {
		fmt.Fprintf(&text, "\n%7d %s", c.byName[name], name)
	}
	return text.String()
}

// campaign is one seed's upgrade.
type campaign struct {
	*clients
	// definitions holds the CRD of each shape.
	definitions [2]*definition
	// script makes the choices about runs, apart from the clients' own.
	script *rand.Rand
	// intruded is ending.intruded for the next run. The clients' lock guards it.
	intruded bool
	// parts is nil in a campaign with no dependents. The clients' lock guards it.
	parts map[string]*part
	// neighbours is nil in a campaign with one kind. The clients' lock guards it.
	neighbours *neighbours
	// laggard is nil on the embedded API server.
	laggard *laggard
}

func newCampaign(w *world, method string, seed int, counts *campaignCounts) *campaign {
	c := &campaign{script: rand.New(rand.NewPCG(uint64(seed), 1)), clients: newClients(w, seed, counts)}
	if method == "inPlace" {
		c.versions[newShape] = "v1"
	}
	old, next := w.nestedReshaping(c.versions[newShape])
	reusesName := method == "inPlace" && seed%3 == 0
	if reusesName {
		w.reuseName(old, next)
	}
	if method == "webhook" {
		_, withWebhook := w.serve()
		// Either this release takes the webhook off, or it brings one.
		both, other := old, next
		if c.script.IntN(2) == 0 {
			both, other = next, old
		}
		extra := *other.Spec.Versions[0].DeepCopy()
		extra.Storage = false
		withWebhook(both).Spec.Versions = append(both.Spec.Versions, extra)
	}
	c.definitions = [2]*definition{old, next}
	w.to(next)

	w.install(withoutDefault(old))
	for range []int{6, 6, 12, 60}[c.script.IntN(4)] { // 60 is more than a page
		c.create(oldShape, true)
	}
	w.replaceCRD("v1", old)
	for range 2 {
		c.create(oldShape, true)
	}

	if reusesName {
		for _, name := range slices.Sorted(maps.Keys(c.model)) {
			c.writeReusedName(name)
		}
	}
	if method == "hostedWebhook" {
		w.host()
	}
	if method != "inPlace" {
		c.haveParts()
	}
	c.haveNeighbours(seed)
	clear(c.edited)
	return c
}

func sameVersion(a, b apiextensionsv1.CustomResourceDefinitionVersion) bool {
	return reflect.DeepEqual(a, b)
}

var neighbourPlurals = []string{"sprockets", "cogs", "gadgets"}

// state returns that of the run on Widgets. A rollback that has marked only another kind so far has begun too.
func (c *campaign) state() marks.State {
	stateOf := func(live *definition) marks.State {
		mark, err := marks.ReadRun(live.Annotations)
		if c.must(err); mark == nil {
			return ""
		}
		return mark.State
	}
	for _, plural := range neighbourPlurals {
		if live, err := c.crds().Get(c.Context(), plural+"."+c.group, metav1.GetOptions{}); err == nil && stateOf(live) == marks.RollingBack {
			return marks.RollingBack
		}
	}
	return stateOf(c.liveCRD())
}

// play makes some disturbed runs, and then has to get the upgrade through on a quiet cluster.
func (c *campaign) play() {
	for range 3 + c.script.IntN(3) {
		command, flags := "migrate", []string{fmt.Sprint("--concurrency=", 1+c.script.IntN(4))}
		switch state, n := c.state(), c.script.IntN(10); {
		case state == marks.Finished, state == marks.Running && n < 3, state == marks.RollingBack && n < 7:
			command = "rollback"
		case state == marks.RollingBack, n > 7:
			flags = append(flags, "--rollback-on-failure")
		}
		c.mu.Lock()
		c.statusOnly = c.script.IntN(3) == 0 || command == "rollback" && c.script.IntN(2) == 0
		c.mu.Unlock()
		c.disturbedRun(command, flags)
		if c.script.IntN(3) == 0 {
			c.intrude(shape(c.script.IntN(2)))
		}
		for range c.script.IntN(8) {
			c.act("", c.script.IntN(2) == 0)
		}
		c.addPart("")
	}
	for range 6 {
		command := "migrate"
		if c.state() == marks.RollingBack {
			command = "rollback"
		}
		if e := c.conclude(c.start(command, nil, c.oversee)); e.exit == 0 && command == "migrate" {
			return
		}
	}
	c.Fatal("with every named object settled, and no other writer, the upgrade still does not finish")
}

// intrude puts the old or the new CRD in place, as a GitOps controller does, if a run is
// unfinished and the API server takes that. Then some clients write under it.
func (c *campaign) intrude(in shape) {
	live, err := c.crds().Get(c.Context(), c.name(), metav1.GetOptions{})
	c.check(err)
	if mark, _ := marks.ReadRun(live.Annotations); mark == nil || mark.State == marks.Finished {
		return
	}
	patch, err := json.Marshal([]map[string]any{
		{"op": "test", "path": "/metadata/resourceVersion", "value": live.ResourceVersion},
		{"op": "replace", "path": "/spec", "value": c.definitions[in].Spec},
	})
	c.check(err)
	c.mu.Lock()
	reply, err := c.crds().Patch(c.Context(), c.name(), types.JSONPatchType, patch, metav1.PatchOptions{FieldManager: "gitops"})
	replaced := err == nil && reply.Generation != live.Generation
	if replaced {
		c.intruded = true
		c.forgetPartsStrandedBy(reply)
		c.counts.add("CRDs applied by someone else")
		c.tell("the %s CRD is applied", [2]string{"old", "new"}[in])
	}
	c.mu.Unlock()
	for i := 0; replaced && i < 8; i++ {
		c.act("", true)
	}
}

// tell adds a line to the log of the test and of every object.
func (c *campaign) tell(format string, args ...any) {
	c.Logf(time.Now().Format(time.TimeOnly+" ")+format, args...)
	for name := range c.model {
		c.note(name, "-- "+format, args...)
	}
}

var annotationInCure = regexp.MustCompile(`kubectl annotate .*?(crdshift\.dev/[a-z-]+)=([\w.-]+)`)

// settle follows the cures: it writes anew each object that a run names.
func (c *campaign) settle(e *ending) {
	for _, p := range e.problems() {
		annotations := map[string]any{}
		if match := annotationInCure.FindStringSubmatch(p.Cure); match != nil {
			annotations[match[1]] = match[2]
		}
		for _, object := range p.Objects {
			name := strings.TrimPrefix(object, namespace+"/")
			if c.model[name] == nil || p.CRD != c.name() {
				continue
			}
			c.counts.add("objects named as " + p.Code)
			in := newShape
			if c.state() == marks.RollingBack {
				in = oldShape
			}
			if !c.repair(name, in, annotations) && !c.repair(name, in.other(), annotations) {
				c.failOn(name, "it is named, and cannot be written in either shape")
			}
		}
	}
}
