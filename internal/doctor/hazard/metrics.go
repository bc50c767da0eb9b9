package hazard

import (
	"bufio"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Sample is one line of an API server's metrics.
type Sample struct {
	Name   string
	Labels map[string]string
	Value  float64
}

var metricLabel = regexp.MustCompile(`(\w+)="([^"]*)"`)

// Metrics returns the samples of some metrics of the API server in use. All of them run to megabytes.
// A server that has no metrics has no samples.
func (c *Cluster) Metrics(ctx context.Context, names ...string) (samples []Sample, _ error) {
	body, err := c.Client.Discovery().RESTClient().Get().AbsPath("/metrics").Stream(ctx)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading the API server's metrics: %w", err)
	}
	defer body.Close()
	lines := bufio.NewScanner(body)
	for lines.Scan() {
		line := lines.Text()
		name := line[:max(0, strings.IndexAny(line, "{ "))]
		if !slices.Contains(names, name) {
			continue
		}
		sample := Sample{Name: name, Labels: map[string]string{}}
		for _, match := range metricLabel.FindAllStringSubmatch(line, -1) {
			sample.Labels[match[1]] = match[2]
		}
		sample.Value, _ = strconv.ParseFloat(line[strings.LastIndex(line, " ")+1:], 64) // the server has printed it
		samples = append(samples, sample)
	}
	return samples, lines.Err()
}
