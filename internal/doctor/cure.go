package doctor

import (
	"slices"

	"github.com/crdshift/crdshift/internal/doctor/hazard"
)

// migrateCommand migrates to the coming CRDs, or else to the one that is installed. It is "" where migrate would refuse.
func (e *exam) migrateCommand(k *kind, flags ...string) string {
	if slices.ContainsFunc(e.kinds, func(k *kind) bool { return hazard.ChangesIdentity(k.installed, k.coming) }) && k.coming != nil {
		return ""
	}
	words := []string{"crdshift", "migrate"}
	if k.coming == nil {
		return e.cluster.Shell.Command("kubectl", "get", "crd", k.name, "-o", "json") + " | " + e.cluster.Shell.Command(slices.Concat(words, []string{"--crd", "/dev/stdin"}, flags)...)
	}
	for _, path := range e.MigrationPaths {
		words = append(words, "-m", path)
	}
	for _, path := range e.ComingPaths {
		words = append(words, "--crd", path)
	}
	return e.cluster.Shell.Command(slices.Concat(words, e.ReleaseFlags, flags)...)
}
