package migrations_test

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/crdshift/crdshift/internal/testutil/simulator"
	"github.com/crdshift/crdshift/internal/testutil/testcluster"
)

// The simulation enumerates what the campaign leaves to chance: every write of a run, against every action of
// another writer. That comes just ahead of the write, or the run is killed after it, and then resumed or rolled back.

// story is one such case.
type story struct {
	// version is that of the new CRD.
	version string
	hasHold bool
	// command is the one that is disturbed at a write, and then is the one that follows its kill, or "" for no kill.
	command, then string
	write         int
	action        string
}

func (s story) String() string {
	return fmt.Sprintf("to %s, hold %t: %q at write %d of %s, then %q", s.version, s.hasHold, s.action, s.write, s.command, s.then)
}

// endings are the pairs of story.command and story.then.
var endings = [][2]string{{"migrate", ""}, {"migrate", "migrate"}, {"migrate", "rollback"}, {"rollback", ""}, {"rollback", "rollback"}}

// simulate plays a story. plant, which may be nil, alters the runs' requests.
func simulate(t *testing.T, s story, plant func(http.RoundTripper) http.RoundTripper) (p *play) {
	synctest.Test(t, func(t *testing.T) {
		cluster := simulator.New(s.hasHold)
		p = newPlay(t, s, "example.com", cluster.Config(), cluster.Stored)
		p.lagging, p.plant = cluster.Lagging, plant
		p.perform(func(writes int, _ *http.Request) bool { return writes == s.write })
		time.Sleep(time.Minute) // for the simulator's timers
	})
	return p
}

// everyWrite plays a story at each write of its command, until visit returns false.
func everyWrite(t *testing.T, s story, plant func(http.RoundTripper) http.RoundTripper, visit func(*play) bool) {
	for s.write = 1; ; s.write++ {
		if p := simulate(t, s, plant); !visit(p) || !p.wasDisturbed {
			return
		}
	}
}

func TestSimulation(t *testing.T) {
	if testcluster.Shared(t).Full {
		t.Skip("it needs no server, and runs with the embedded tier")
	}
	counts := &campaignCounts{byName: map[string]int{}}
	t.Cleanup(func() { t.Log(counts) })
	for _, version := range []string{"v1", "v2"} {
		for _, hasHold := range []bool{true, false} {
			for _, ending := range endings {
				t.Run(fmt.Sprintf("%s hold=%t %s %s", version, hasHold, ending[0], ending[1]), func(t *testing.T) {
					t.Parallel()
					for _, action := range slices.Sorted(maps.Keys(actions)) {
						everyWrite(t, story{version, hasHold, ending[0], ending[1], 0, action}, nil, func(p *play) bool {
							counts.add(fmt.Sprintf("stories, with hold: %t", hasHold))
							if p.wasNamed {
								counts.add(fmt.Sprintf("stories that needed a person, with hold: %t", hasHold))
							}
							if p.violation != "" {
								t.Errorf("%s: %s\n%s", p.story, p.violation, strings.Join(p.transcript, "\n"))
							}
							return p.violation == ""
						})
					}
				})
			}
		}
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// Each fault is what a mistake in the migrator would do to its requests.
func TestTheSimulationFindsPlantedFaults(t *testing.T) {
	t.Parallel()
	isObjectWrite := func(r *http.Request) bool {
		return r.Method == http.MethodPut && strings.Contains(r.URL.Path, "/widgets/")
	}
	for name, c := range map[string]struct {
		story
		alter func(*http.Request)
	}{
		"a write has no precondition": {story{"v1", true, "migrate", "", 0, "patch the image"}, func(r *http.Request) {
			if isObjectWrite(r) {
				body, _ := io.ReadAll(r.Body)
				r.Body = io.NopCloser(bytes.NewReader(regexp.MustCompile(`"resourceVersion":"\d+",`).ReplaceAll(body, nil)))
			}
		}},
		"the watch for late writes is deaf": {story{"v1", false, "migrate", "", 0, "create in the old shape"}, func(r *http.Request) {
			if r.URL.Query().Has("watch") {
				r.URL.RawQuery += "&fieldSelector=metadata.name%3D-"
			}
		}},
		"the hold leaves out the status": {story{"v1", true, "migrate", "migrate", 0, "write the old status"}, func(r *http.Request) {
			if r.Method == http.MethodPatch && strings.Contains(r.URL.Path, "admissionpolicies") {
				body, _ := io.ReadAll(r.Body)
				r.Body = io.NopCloser(bytes.NewReader(bytes.Replace(body, []byte(`,"widgets/status"`), nil, 1)))
			}
		}},
	} {
		found := false
		everyWrite(t, c.story, func(next http.RoundTripper) http.RoundTripper {
			return roundTripper(func(r *http.Request) (*http.Response, error) {
				c.alter(r)
				return next.RoundTrip(r)
			})
		}, func(p *play) bool {
			found = p.violation != ""
			return !found
		})
		equal(t, "whether it finds that "+name, true, found)
	}
}

// Both get the same story, with the run killed between an object's two writes. They have to answer every other
// writer alike, and end with the same bytes in etcd, field owners and generations included.
func TestTheSimulatorAgreesWithAnAPIServer(t *testing.T) {
	t.Parallel()
	isHalfWay := func(_ int, r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/widgets/a") }
	for i, action := range slices.Sorted(maps.Keys(actions)) {
		if strings.Contains(action, "lagging") {
			continue // TestALaggingServer has a real one
		}
		t.Run(action, func(t *testing.T) {
			w := newWorld(t)
			ending := endings[[]int{1, 2, 4}[i%3]]
			s := story{version: []string{"v1", "v2"}[i%2], hasHold: w.holds(), command: ending[0], then: ending[1], action: action}
			real := newPlay(t, s, w.group, w.cluster.Config, w.cluster.Stored)
			real.options = w.options
			real.perform(isHalfWay)

			var simulated *play
			synctest.Test(t, func(t *testing.T) {
				cluster := simulator.New(s.hasHold)
				simulated = newPlay(t, s, w.group, cluster.Config(), cluster.Stored)
				simulated.perform(isHalfWay)
				time.Sleep(time.Minute)
			})
			equal(t, "the violation", "", real.violation)
			equal(t, "the transcript", real.transcript, simulated.transcript)
			equal(t, "etcd", real.etcd(), simulated.etcd())
		})
	}
}
