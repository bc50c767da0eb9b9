package engine

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// BenchmarkListGrowth reports the time for an element in a list of 10,000 over that in a list of 1,000.
func BenchmarkListGrowth(b *testing.B) {
	for name, steps := range map[string]string{
		"move":          "- at: spec.l[*]\n  move: {from: v, to: w.v}",
		"set":           "- at: spec.l[*]\n  set: {v: self.v + 0}",
		"listToMap":     "- listToMap: {path: spec.l, key: name}",
		"stash":         "- at: spec.l[*]\n  when: self.v % 10 == 0\n  remove: v",
		"filter":        "- filter: {path: spec.l, keep: self.v % 10 != 0}",
		"comprehension": "- set:\n    spec.l: \"self.spec.l.map(e, {'name': e.name, 'v': e.v})\"",
	} {
		b.Run(name, func(b *testing.B) {
			set := mustLoad(b, migrationText("v1", "v2", steps))
			var best [2]time.Duration
			for i, size := range []int{1000, 10000} {
				elements := make([]string, size)
				for j := range elements {
					elements[j] = fmt.Sprintf("{name: e%05d, v: %d}", j, j)
				}
				object := widget(b, "v1", "{l: ["+strings.Join(elements, ",")+"]}")
				best[i] = time.Hour
				for range 5 * b.N {
					start := time.Now()
					serve(b, set, serve(b, set, object, "v2"), "v1")
					best[i] = min(best[i], time.Since(start)/time.Duration(size))
				}
			}
			b.ReportMetric(float64(best[1]), "ns/element")
			b.ReportMetric(float64(best[1])/float64(best[0]), "x-per-element")
		})
	}
}
