package kube

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"os"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// patience is how long first contact may take.
type patience struct {
	// attempt bounds one try, from the moment at which it has its credentials.
	attempt time.Duration
	// total is how long tries are repeated.
	total time.Duration
}

// Reach tells whether there is a cluster. A person gets the answer after one try. In a
// pod, the network or a mesh's sidecar may be up only after the container, so it goes on trying.
func (c *Client) Reach(ctx context.Context) error {
	p := patience{attempt: 15 * time.Second}
	if os.Getenv("KUBERNETES_SERVICE_HOST") != "" {
		p.total = time.Minute
	}
	return c.reach(ctx, p)
}

func (c *Client) reach(ctx context.Context, p patience) error {
	logins := 0
	for start := time.Now(); ; {
		err := c.knock(ctx, p.attempt)
		unauthorized := apierrors.IsUnauthorized(err)
		switch {
		case err == nil || answered(err) && !unauthorized:
			return nil
		case unauthorized && logins == 0: // the refusal has made a credential plugin fetch new ones
			logins++
		case unauthorized || time.Since(start) >= p.total || Sleep(ctx, time.Second) != nil:
			return fmt.Errorf("cannot reach the cluster: %w", err)
		}
	}
}

// knock makes one request. Its time starts when it asks for a connection, which is
// after a credential plugin has run: a login in a browser takes as long as it takes.
func (c *Client) knock(ctx context.Context, limit time.Duration) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timer := time.AfterFunc(limit, func() { cancel(fmt.Errorf("no answer within %s", limit)) })
	timer.Stop()
	defer timer.Stop()
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GetConn: func(string) { timer.Reset(limit) }})
	response, err := c.open(ctx, Request{Method: http.MethodGet, Path: "/apis/apiextensions.k8s.io/v1"})
	if err != nil {
		return err
	}
	return response.Body.Close()
}
