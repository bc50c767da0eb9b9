package doctor

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// statusCounts are the status writes that one API server has answered since it started.
type statusCounts struct {
	started           time.Time
	refused, accepted map[schema.GroupResource]int
}

func (e *exam) countStatusWrites(ctx context.Context) (statusCounts, error) {
	const startTime = "process_start_time_seconds"
	counts := statusCounts{refused: map[schema.GroupResource]int{}, accepted: map[schema.GroupResource]int{}}
	samples, err := e.cluster.Metrics(ctx, startTime, "apiserver_request_total")
	for _, s := range samples {
		if s.Name == startTime {
			counts.started = time.Unix(int64(s.Value), 0)
		}
		if s.Labels["subresource"] != "status" || s.Labels["dry_run"] != "" || s.Labels["verb"] == "GET" {
			continue
		}
		resource := schema.GroupResource{Group: s.Labels["group"], Resource: s.Labels["resource"]}
		switch s.Labels["code"] {
		case "200":
			counts.accepted[resource] += int(s.Value)
		case "400", "403", "422": // by the schema or by admission; conflicts are everyday life
			counts.refused[resource] += int(s.Value)
		}
	}
	return counts, err
}
