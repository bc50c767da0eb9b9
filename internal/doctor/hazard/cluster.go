package hazard

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/client-go/rest"

	"github.com/crdshift/crdshift/internal/doctor/hazard/shell"
	"github.com/crdshift/crdshift/internal/kube"
)

const requestTimeout = 45 * time.Second

// Cluster finds the hazards that depend on what else is installed. It remembers
// nothing between calls, and is safe for concurrent use.
type Cluster struct {
	// Shell aims the cures' commands at this cluster.
	Shell shell.Flags

	// Client is the one that the checks use.
	Client kube.Typed

	host      string
	namespace string
}

// NewCluster makes no request. namespace, if not empty, is where to look for Helm's
// records if Secrets cannot be listed everywhere.
func NewCluster(config *rest.Config, namespace string) (*Cluster, error) {
	config = rest.CopyConfig(config)
	config.Timeout = requestTimeout
	config.WarningHandlerWithContext = rest.NoWarnings{} // Endpoints are deprecated, and read on purpose
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	client, err := kube.NewTyped(config)
	return &Cluster{Client: client, host: server.Hostname(), namespace: namespace}, err
}

// Of returns all that bears on a run of migrate, and why any check could not be
// made. It makes no request for a hazard that the CRDs rule out.
func (c *Cluster) Of(ctx context.Context, upgrades []Upgrade) (hazards []Hazard, unchecked []error) {
	collect := func(found []Hazard, err error) {
		hazards = append(hazards, found...)
		if err != nil {
			unchecked = append(unchecked, err)
		}
	}
	collect(c.Names(ctx, upgrades))
	for _, u := range upgrades {
		collect(InCluster(u))
	}
	collect(c.Concerned(ctx, upgrades))
	if slices.ContainsFunc(upgrades, concernsHelm) {
		found, err := c.Helm(ctx, upgrades)
		// A release that is stranded already is none of this run's doing.
		collect(slices.DeleteFunc(found, func(h Hazard) bool { return h.Code == StaleVersion && h.Failing }), err)
	}
	return hazards, unchecked
}

// Concerned returns who else the upgrades of installed CRDs concern. It needs their schemas.
// What this user may not read, it leaves out.
func (c *Cluster) Concerned(ctx context.Context, upgrades []Upgrade) ([]Hazard, error) {
	upgrades = slices.DeleteFunc(slices.Clone(upgrades), func(u Upgrade) bool { return u.Live == nil || u.Target == nil })
	var hazards []Hazard
	var unchecked []error
	for _, check := range []func(context.Context, []Upgrade) ([]Hazard, error){managed, c.watchers, c.writers, c.admissionVersions, c.deprecatedFields} {
		found, err := check(ctx, upgrades)
		hazards, unchecked = append(hazards, found...), append(unchecked, unlessForbidden(err))
	}
	return hazards, errors.Join(unchecked...)
}

// InCluster is Between for a Live that is installed and that migrate is to upgrade.
// migrate never installs a placeholder, so one matters only if nothing takes its place.
func InCluster(u Upgrade) ([]Hazard, error) {
	hazards, err := Between(u)
	return slices.DeleteFunc(hazards, func(h Hazard) bool { return h.Code == PlaceholderCA && getsCA(u) }), err
}
