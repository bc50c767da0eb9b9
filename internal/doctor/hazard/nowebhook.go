package hazard

import (
	"fmt"
	"slices"
	"strings"

	"github.com/crdshift/crdshift/internal/diff"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

// noWebhook names only the fields that the upgrade puts at risk. Many projects
// have lived for years with versions that differ a little.
func noWebhook(u Upgrade) (hazards []Hazard, _ error) {
	gaps, err := diff.Unconverted(u.Target)
	if len(gaps) == 0 {
		return nil, err
	}
	var known []diff.Gap
	if u.Live != nil {
		known, _ = diff.Unconverted(u.Live) // if that fails, every gap is news
	}
	for _, gap := range gaps {
		if i := slices.IndexFunc(known, gap.SameVersions); i >= 0 {
			gap.Paths = slices.DeleteFunc(gap.Paths, func(path string) bool { return slices.Contains(known[i].Paths, path) })
		}
		if len(gap.Paths) == 0 {
			continue
		}
		advice := fmt.Sprintf("Give the CRD a conversion webhook (see crdshift manifests webhook), or set served: false on %s.", gap.Served)
		takesWebhookOff := u.Live != nil && ConversionWebhook(u.Live) != nil && !u.WithoutWebhook
		if takesWebhookOff {
			advice = fmt.Sprintf("The installed CRD has a conversion webhook, and the new one takes it off. Pass the CRD as it is shipped, with any kustomize patch; "+
				"or set served: false on %s; or, if that is meant, pass --without-webhook.", gap.Served)
		}
		hazards = append(hazards, Hazard{
			Code: NoWebhook, CRD: u.Target.Name, Blocks: takesWebhookOff || slices.ContainsFunc(gap.Paths, u.isMigrated),
			Cause: fmt.Sprintf("%s and the storage version %s differ in %s, and the conversion strategy is None, so a read or write at %s loses data",
				gap.Served, gap.Storage, firstFew(gap.Paths), gap.Served),
		}.withCure(advice, ""))
	}
	return hazards, nil
}

func (u Upgrade) isMigrated(field string) bool {
	path, err := objpath.Parse(field)
	return err == nil && slices.ContainsFunc(u.Migrated, path.Overlaps)
}

func firstFew(items []string) string {
	const few = 3
	if len(items) <= few {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:few], ", "), len(items)-few)
}
