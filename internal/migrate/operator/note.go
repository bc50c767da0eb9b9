package operator

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/migrate/problem"
)

const (
	// noteType is that of a Note's Secret, and has the version of its format.
	noteType = "crdshift.dev/stopped-1"
	noteKey  = "workloads.json"
)

// Note tells an installation's post hook which operators its pre hook has stopped. Each has its
// earlier size, and as Release the one with which it must not start, if there is one.
type Note struct {
	Client                  *kube.Client
	Namespace, Installation string
}

// Add writes some workloads down, in place of any earlier entry for them.
func (n Note) Add(ctx context.Context, workloads []marks.Workload) error {
	earlier, err := n.read(ctx)
	if err != nil {
		return err
	}
	others := slices.DeleteFunc(earlier, func(w marks.Workload) bool { return slices.ContainsFunc(workloads, w.Is) })
	return n.write(ctx, slices.Concat(others, workloads))
}

// Start gives each operator its size back, unless the release has set one. It returns those that must not start.
func (n Note) Start(ctx context.Context) (outdated []marks.Workload, _ error) {
	noted, err := n.read(ctx)
	if err != nil || len(noted) == 0 {
		return nil, err
	}
	live, err := n.find(ctx, noted)
	if err != nil {
		return nil, err
	}
	toStart := NewStopped(n.Client)
	for _, o := range live {
		switch w := noted[slices.IndexFunc(noted, o.Is)]; {
		case o.Replicas > 0, o.hasAppliedSize:
		case o.Release == w.Release:
			outdated = append(outdated, w)
		default:
			toStart.Adopt([]marks.Workload{w})
		}
	}
	if err := toStart.Restart(ctx); err != nil {
		return outdated, err
	}
	return outdated, n.write(ctx, outdated)
}

// ForgetRunning takes out the operators that are not stopped.
func (n Note) ForgetRunning(ctx context.Context) error {
	noted, err := n.read(ctx)
	if err != nil || len(noted) == 0 {
		return err
	}
	live, err := n.find(ctx, noted)
	if err != nil {
		return err
	}
	runs := func(w marks.Workload) bool {
		return slices.ContainsFunc(live, func(o Operator) bool { return o.Is(w) && o.Replicas > 0 })
	}
	return n.write(ctx, slices.DeleteFunc(noted, runs))
}

// find leaves out the workloads that are gone.
func (n Note) find(ctx context.Context, noted []marks.Workload) ([]Operator, error) {
	var refusals problem.List
	live, err := Find(ctx, n.Client, noted, &refusals)
	if problems, _ := refusals.Groups(""); len(problems) > 0 {
		return nil, errors.New(problems[0].Cause)
	}
	return live, err
}

func (n Note) name() string { return marks.StopNoteName(n.Installation) }

func (n Note) path(name string) string {
	return kube.Path(corev1.SchemeGroupVersion.WithResource("secrets"), n.Namespace, name)
}

func (n Note) read(ctx context.Context) (workloads []marks.Workload, _ error) {
	var secret corev1.Secret
	switch err := n.Client.Get(ctx, n.path(n.name()), &secret); {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, err
	case secret.Type != noteType || json.Unmarshal(secret.Data[noteKey], &workloads) != nil:
		return nil, fmt.Errorf("the Secret %s/%s is damaged, or from a newer crdshift: start the operator by hand, and delete it", n.Namespace, n.name())
	}
	return workloads, nil
}

// write replaces the Secret, with no more permissions than a backup needs. With no workloads it deletes it.
func (n Note) write(ctx context.Context, workloads []marks.Workload) error {
	_, err := n.Client.Do(ctx, kube.Request{Method: http.MethodDelete, Path: n.path(n.name())})
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	if len(workloads) == 0 {
		return nil
	}
	data, _ := json.Marshal(workloads) // they hold only strings and numbers
	secret := corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: n.name()}, Type: noteType, Data: map[string][]byte{noteKey: data}}
	return n.Client.Call(ctx, kube.Request{Method: http.MethodPost, Path: n.path("")}, secret, nil)
}
