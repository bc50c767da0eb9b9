// Package doctor finds out why an upgrade is stuck or will be. It talks only to
// the API server, and changes nothing: its only writes are dry runs.
package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/rest"

	"github.com/crdshift/crdshift/internal/doctor/hazard"
	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/kube"
)

// requestTimeout is above the 30 s that an API server gives a webhook.
const requestTimeout = 45 * time.Second

const withoutComing = "With --crd, the CRDs that the operator's release ships, doctor would also find an installed CRD that is out of date, " +
	"the writes that it refuses or prunes, and the objects that the release's CRD rejects."

// Options say what to examine.
type Options struct {
	// Names holds the checks to these CRDs. The default is those in Coming, or else all.
	Names []string
	// Coming are the CRDs that the release ships.
	Coming []*apiextensionsv1.CustomResourceDefinition
	// HelmTemplates names those of them that are a chart's templates.
	HelmTemplates []string
	// Migrations, if any, are applied to an object before Coming judges it.
	Migrations *engine.Set
	// Namespace holds the backups, which tell of a run whose mark has gone from its CRD.
	Namespace string
	// ServiceAccount, if set, is the operator's, whose permissions are checked.
	ServiceAccount types.NamespacedName
	// StuckAfter is how long a deletion or a reconciliation may take.
	StuckAfter time.Duration
	// Observe is how long to watch whether a count of refused status writes still rises.
	Observe time.Duration
	// MaxObjects bounds the findings of one code on the objects of one CRD.
	MaxObjects int

	// For cures: the flags that select this cluster, and where Coming and
	// Migrations were read from.
	ClusterFlags, ComingPaths, MigrationPaths, ReleaseFlags []string
}

// exam is one run.
type exam struct {
	Options
	config  *rest.Config
	cluster *hazard.Cluster
	client  kube.Typed
	// release is that of Kubernetes, or nil.
	release *version.Version
	now     time.Time
	report  Report

	hooks []hazard.Hook
	kinds []*kind
	// owners counts the owner references that were seen, by the type that they name.
	owners map[schema.GroupVersionKind]*tally
	// mentions counts the objects that hold a copy of another, or a reference to one, in the same way.
	mentions map[schema.GroupVersionKind]*tally
	stuck    []*stuckObject
	// refusalEvents has the Events that tell of a refused write, by object.
	refusalEvents map[objectKey][]refusalEvent
}

func newExam(config *rest.Config, o Options) (*exam, error) {
	config = rest.CopyConfig(config)
	config.Timeout = requestTimeout
	// doctor reads deprecated versions on purpose.
	config.WarningHandlerWithContext = rest.NoWarnings{}
	cluster, err := hazard.NewCluster(config, "")
	if err != nil {
		return nil, err
	}
	cluster.Shell = o.ClusterFlags
	return &exam{
		Options: o, config: config, cluster: cluster, client: cluster.Client,
		now:    time.Now(),
		report: Report{Findings: []Finding{}, Omitted: []Omission{}, Skipped: []Skip{}},
		owners: map[schema.GroupVersionKind]*tally{}, mentions: map[schema.GroupVersionKind]*tally{},
	}, nil
}

// Run examines a cluster. An error means that it could not start; a check that
// fails later is listed in the report as skipped.
func Run(ctx context.Context, config *rest.Config, o Options) (*Report, error) {
	e, err := newExam(config, o)
	if err != nil {
		return nil, err
	}
	about, err := e.client.Discovery().RESTClient().Get().AbsPath("/version").Do(ctx).Raw()
	if err != nil && !denied(err) {
		return nil, fmt.Errorf("cannot reach the cluster: %w", err)
	}
	e.release = kube.ReleaseIn(about)
	address := e.client.Discovery().RESTClient().Get().URL()
	address.RawQuery, address.Path = "", strings.TrimSuffix(address.Path, "/")
	e.report.Cluster = address.Redacted()
	e.hooks, err = e.cluster.Hooks(ctx)
	e.skip(err, WebhookUnreachable, WebhookDeadlock, UnfinishedMigration)
	e.skip(e.loadRefusalEvents(ctx), StatusRefused)
	for _, name := range e.crdNames(ctx) {
		if err := e.examineCRD(ctx, name); err != nil {
			return nil, err
		}
	}
	e.checkReturned(ctx)
	e.checkWebhooks(ctx)
	e.checkExemptions(ctx)
	e.checkPermissions(ctx)
	e.checkOwnerReferences(ctx)
	e.checkMentions()
	e.checkSurroundings(ctx)
	e.checkStatusWrites(ctx)
	e.explainStuck(ctx)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	e.report.sort()
	if len(e.report.Findings) == 0 && len(e.Coming) == 0 {
		e.report.Notes = append(e.report.Notes, withoutComing)
	}
	return &e.report, nil
}

// chosen reports whether the user picked the CRDs.
func (o Options) chosen() bool { return len(o.Names)+len(o.Coming) > 0 }

func (e *exam) crdNames(ctx context.Context) []string {
	names := slices.Clone(e.Names)
	if len(names) == 0 {
		for _, c := range e.Coming {
			names = append(names, c.Name)
		}
	}
	if len(names) == 0 {
		resource := apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions")
		err := e.eachMetadata(ctx, resource, "", func(c *metav1.PartialObjectMetadata) { names = append(names, c.Name) })
		e.skip(err, crdCodes...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (e *exam) add(f Finding) {
	f.Cause, f.Evidence, f.Advice = oneLine(f.Cause), brief(f.Evidence), oneLine(f.Advice)
	e.report.Findings = append(e.report.Findings, f)
}

// skip notes that err, if there is one, kept these checks from being made in full.
func (e *exam) skip(err error, codes ...Code) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, err := range joined.Unwrap() {
			e.skip(err, codes...)
		}
		return
	}
	if err == nil {
		return
	}
	reason := oneLine(err.Error())
	if denied(err) {
		// Without the object's name, one line stands for all of its kind.
		reason = reason[strings.Index(reason, deniedMarker)+len(deniedPrefix):]
	}
	i := slices.IndexFunc(e.report.Skipped, func(s Skip) bool { return s.Reason == reason })
	if i < 0 {
		i = len(e.report.Skipped)
		e.report.Skipped = append(e.report.Skipped, Skip{Reason: reason, Denied: denied(err)})
	}
	for _, code := range codes {
		if s := &e.report.Skipped[i]; !slices.Contains(s.Codes, code) {
			s.Codes = append(s.Codes, code)
		}
	}
}

const (
	deniedPrefix = "forbidden: "
	deniedMarker = deniedPrefix + `User "`
)

// denied tells the authorizer's 403 from that of an admission webhook.
func denied(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), deniedMarker)
}
