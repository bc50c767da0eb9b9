// Package run owns what belongs to one run as a whole: its client, its locks, its backup,
// its webhook, what its marks on the CRDs say, and the clean-up after it.
package run

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/rest"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/host"
	"github.com/crdshift/crdshift/internal/migrate/install"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/migrate/lock"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/migrate/operator"
	"github.com/crdshift/crdshift/internal/migrate/problem"
)

// Settings are explained by migrations.Options.
type Settings struct {
	Namespace, BackupDir string
	Concurrency          int
	QPS                  float64
	Settle               kube.Settle
	// Host is nil unless the run may host the conversion webhook.
	Host *host.Address
}

const (
	defaultConcurrency = 16
	// cleanUpTime is within the 30 seconds that a pod gets after SIGTERM.
	cleanUpTime = 20 * time.Second
)

// WithDefaults checks the settings, and fills in those that are not set.
func (s Settings) WithDefaults() (_ Settings, err error) {
	if s.Concurrency < 0 || s.QPS < 0 {
		return s, errors.New("concurrency and qps cannot be negative")
	}
	s.Namespace = cmp.Or(s.Namespace, "default")
	s.Concurrency = cmp.Or(s.Concurrency, defaultConcurrency)
	if s.BackupDir != "" {
		s.BackupDir, err = filepath.Abs(s.BackupDir)
	}
	return s, err
}

// Run is one process's part in a run, and in the rollback that may follow.
type Run struct {
	Settings
	// Client writes only while the locks hold. So does the backup.
	Client    *kube.Client
	Stopped   *operator.Stopped
	Exemption *operator.Exemption
	// Release is that of Kubernetes, or nil if the API server does not tell.
	Release *version.Version
	// Webhook is nil unless the settings have a Host.
	Webhook *host.Host
	// OnWait is told what the run is waiting for.
	OnWait func(what string)

	// unguarded is for the locks themselves.
	unguarded *kube.Client
	crds      []*install.CRD
	locks     []*lock.Lock
	// loss ends when a lock is lost.
	loss context.Context
	lose context.CancelCauseFunc

	store  journal.Store
	backup *journal.Run
}

// Open returns a new run, once the cluster has answered. The settings have their defaults.
func Open(ctx context.Context, config *rest.Config, settings Settings) (_ *Run, err error) {
	r := &Run{Settings: settings, OnWait: func(string) {}}
	if r.unguarded, err = kube.New(config, settings.Concurrency, settings.QPS); err != nil {
		return nil, err
	}
	if err := r.unguarded.Reach(ctx); err != nil {
		return nil, err
	}
	r.Release = r.unguarded.Release(ctx)
	if r.Webhook, err = host.New(settings.Host); err != nil {
		return nil, err
	}
	r.loss, r.lose = context.WithCancelCause(context.Background())
	r.Client = r.unguarded.Guarded(r.confirmLocks)
	r.Stopped, r.Exemption = operator.NewStopped(r.Client), operator.NewExemption(r.Client)
	r.store = journal.Secrets{Client: r.Client, Namespace: settings.Namespace}
	if settings.BackupDir != "" {
		r.store = journal.Dir(settings.BackupDir)
	}
	r.use(journal.NewRun(r.store))
	return r, nil
}

// CRD returns the one of that name. It is not safe for concurrent use.
func (r *Run) CRD(name string) *install.CRD {
	if i := slices.IndexFunc(r.crds, func(c *install.CRD) bool { return c.Name == name }); i >= 0 {
		return r.crds[i]
	}
	l := &lock.Lock{Client: r.unguarded, CRD: name, Namespace: r.Namespace, Timing: lock.Usual}
	l.OnWait = func(holder string) { r.OnWait("the lock of " + holder + " to be freed or to expire") }
	c := install.New(r.Client, l, r.Settle)
	r.crds, r.locks = append(r.crds, c), append(r.locks, l)
	return c
}

// Mark returns what a CRD has to say of the run, so that whoever comes after a kill can go on or go back.
func (r *Run) Mark(state marks.State) marks.Run {
	mark := marks.Run{
		Format: marks.RunFormat, ID: r.backup.ID, State: state,
		Stopped: r.Stopped.Workloads(), Exempts: r.Exemption.MayStand(), BackupDir: r.BackupDir,
	}
	if secrets, ok := r.store.(journal.Secrets); ok {
		mark.Namespace = secrets.Namespace
	}
	return mark
}

// Adopt takes over what a mark says that an earlier process has done to the operator.
func (r *Run) Adopt(mark *marks.Run) {
	r.Stopped.Adopt(mark.Stopped)
	if mark.Exempts {
		r.Exemption.Expect(mark.ID)
	}
}

// Close ends the webhook, takes back the exemption and frees the locks, also if ctx has ended.
func (r *Run) Close(ctx context.Context, notes *problem.List) (err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTime)
	defer cancel()
	r.Webhook.Close()
	// Without a lock, the exemption may be that of a run which is alive.
	if r.HoldsLocks() {
		err = r.Exemption.Revoke(ctx)
	}
	_ = kube.EachCRD(r.locks, func(l *lock.Lock) error {
		if err := l.Release(ctx); err != nil {
			notes.Warn(problem.New(problem.LockLeft, "the lock on %s could not be freed, and will expire: %v", l.CRD, err))
		}
		return nil
	})
	r.lose(nil)
	return err
}
