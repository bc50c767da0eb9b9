package migrations

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"

	"github.com/crdshift/crdshift/internal/marks"
	"github.com/crdshift/crdshift/migrations/internal/backup"
	"github.com/crdshift/crdshift/migrations/internal/kube"
	"github.com/crdshift/crdshift/migrations/internal/lock"
)

// session is what a migration and a rollback have in common.
type session struct {
	Options
	client *kube.Client
	store  backup.Store
	backup *backup.Run
	// tally holds what concerns no single CRD.
	tally      *tally
	installers []*installer
	stopped    []marks.Workload
	// exempts is true if webhooks may hold an exemption that has to be taken back.
	exempts bool
	// dirty is true once the cluster may be other than it was found.
	dirty bool

	progressMu sync.Mutex
}

func newSession(ctx context.Context, config *rest.Config, o Options) (_ *session, err error) {
	if o.Concurrency < 0 || o.QPS < 0 {
		return nil, errors.New("concurrency and qps cannot be negative")
	}
	o.Namespace = cmp.Or(o.Namespace, "default")
	o.Concurrency = cmp.Or(o.Concurrency, defaultConcurrency)
	o.Settle = max(0, cmp.Or(o.Settle, defaultSettle))
	if o.BackupDir != "" {
		if o.BackupDir, err = filepath.Abs(o.BackupDir); err != nil {
			return nil, err
		}
	}
	s := &session{Options: o, tally: newTally()}
	if s.client, err = kube.New(config, o.Concurrency, o.QPS); err != nil {
		return nil, err
	}
	if s.store = backup.Dir(o.BackupDir); o.BackupDir == "" {
		s.store = backup.Secrets{Client: s.client, Namespace: o.Namespace}
	}
	return s, s.client.Reach(ctx)
}

func (s *session) newInstaller(name string) *installer {
	in := &installer{client: s.client, name: name, settle: s.Settle}
	in.lock = &lock.Lock{Client: s.client, CRD: name, Namespace: s.Namespace, Timing: lock.Usual}
	s.installers = append(s.installers, in)
	return in
}

// followMark turns to the store in which a CRD's mark says that its backup is.
func (s *session) followMark(in *installer) error {
	switch {
	case in.mark == nil || in.mark.ID == "" || s.BackupDir != "":
	case in.mark.Namespace != "":
		s.store = backup.Secrets{Client: s.client, Namespace: in.mark.Namespace}
	default:
		return fmt.Errorf("the run on %s keeps its backup in files: pass --backup-dir %s", in.name, in.mark.BackupDir)
	}
	return nil
}

func missingBackup(in *installer, store backup.Store) error {
	return fmt.Errorf("the backup of run %s on %s is not in %s; it was written to %s", in.mark.ID, in.name, store,
		cmp.Or(in.mark.BackupDir, "Secrets in namespace "+in.mark.Namespace))
}

func (s *session) newMark(state marks.State) *marks.Run {
	mark := &marks.Run{Format: marks.RunFormat, ID: s.backup.ID, State: state, Stopped: s.stopped, Exempts: s.exempts, BackupDir: s.BackupDir}
	if secrets, ok := s.store.(backup.Secrets); ok {
		mark.Namespace = secrets.Namespace
	}
	return mark
}

// takeLock locks a CRD, and checks that it is still as it was when it was examined.
func (s *session) takeLock(ctx context.Context, in *installer, lost func(error)) error {
	if in.live == nil {
		return nil
	}
	if err := in.lock.Take(ctx, lost); err != nil {
		return in.wrap(err)
	}
	fresh, err := in.fetch(ctx, nil)
	if err == nil && fresh.Annotations[marks.RunAnnotation] != in.live.Annotations[marks.RunAnnotation] {
		err = errReplaced
	}
	return in.wrap(err)
}

// cleanUpTime is within the 30 seconds that a pod gets after SIGTERM.
const cleanUpTime = 20 * time.Second

// cleanUp takes back the exemptions and frees the locks, also if ctx has ended.
func (s *session) cleanUp(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTime)
	defer cancel()
	err := s.unexempt(ctx)
	for _, in := range s.installers {
		if err := in.lock.Release(ctx); err != nil {
			s.tally.warn(&fault{code: "LockLeft", cause: fmt.Sprintf("the lock on %s could not be freed, and will expire: %v", in.name, err)})
		}
	}
	return err
}

func (s *session) progress(phase, crd string, done, total int) {
	if s.Progress != nil {
		s.progressMu.Lock()
		defer s.progressMu.Unlock()
		s.Progress(Progress{phase, crd, done, total})
	}
}

// errProblems ends a run whose tallies say why.
var errProblems = errors.New("problems")

// newReport returns the report's frame for a run that ended with err.
func (s *session) newReport(success Outcome, err error) *Report {
	report := &Report{Outcome: success, CRDs: []CRDReport{}, Problems: []Problem{}, Warnings: []Problem{}, StartCommands: []string{}}
	if err != nil && !errors.Is(err, errProblems) {
		s.tally.fail(&fault{code: "RunFailed", cause: err.Error()})
	}
	if err != nil {
		if report.Outcome = Refused; s.dirty {
			report.Outcome = Unfinished
		}
	}
	if s.backup != nil {
		report.Run, report.Backup = s.backup.ID, s.store.String()
	}
	for _, w := range s.stopped {
		report.StartCommands = append(report.StartCommands, w.StartCommand())
	}
	s.tally.addTo(report, "")
	return report
}

// reportError returns the error that goes with the report of a run that ended with err.
func reportError(report *Report, err error) error {
	outcome := map[Outcome]string{Refused: "refused", Unfinished: "not finished", RolledBack: "failed, and rolled back"}[report.Outcome]
	switch {
	case err == nil:
		return nil
	case !errors.Is(err, errProblems):
		return fmt.Errorf("%s: %w", outcome, err)
	}
	p := report.Problems[0]
	text := p.Cause
	if len(p.Objects) > 0 {
		text = p.Objects[0] + ": " + text
	}
	if more := len(report.Problems) - 1; more > 0 || len(p.Objects) > 1 {
		text += " (the report has more)"
	}
	return fmt.Errorf("%s: %s", outcome, text)
}

// together runs do for all items at once, since most of its time goes to waiting
// for the API server to take up a CRD. One failure does not interrupt the others.
func together[T any](items []T, do func(T) error) error {
	var group errgroup.Group
	group.SetLimit(8)
	for _, item := range items {
		group.Go(func() error { return do(item) })
	}
	return group.Wait()
}
