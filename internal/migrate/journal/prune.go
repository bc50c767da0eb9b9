package journal

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
)

// kept is how many finished runs stay for each CRD.
const kept = 3

// Prune deletes this cluster's runs that are not among the last few of any CRD. uids holds
// some of its CRDs by name: a directory may also hold the runs of other clusters.
func Prune(ctx context.Context, store Store, uids map[string]types.UID) error {
	runs, err := Runs(ctx, store)
	if err != nil {
		return err
	}
	_, shared := store.(Dir)
	newer := map[string]int{}
	for _, run := range runs {
		if shared && !run.foundOneOf(ctx, uids) {
			continue
		}
		crds := run.digestsOf(KindCRD)
		// An unfinished run may hold the only copy of an object's data.
		needed := run.IsOpen() && len(run.digestsOf(KindObjects)) > 0
		switch {
		case needed:
		case !slices.ContainsFunc(crds, func(crd string) bool { return newer[crd] < kept }):
			if err := run.Discard(ctx); err != nil {
				return err
			}
		case run.Has(KindEnd, "") && !run.Has(KindUndone, ""): // failed attempts push nothing out
			for _, crd := range crds {
				newer[crd]++
			}
		}
	}
	return nil
}

func (r *Run) foundOneOf(ctx context.Context, uids map[string]types.UID) bool {
	for name, want := range uids {
		// A record that cannot be read may be anyone's.
		if uid, _ := r.UID(ctx, name); uid == want {
			return true
		}
	}
	return false
}

// digestsOf returns those of the CRDs for which the run has a part of some kind.
func (r *Run) digestsOf(kind Kind) (digests []string) {
	for _, name := range r.names {
		if _, digest, ok := strings.Cut(name, "-"+string(kind)+"-"); ok && !slices.Contains(digests, digest) {
			digests = append(digests, digest)
		}
	}
	return digests
}
