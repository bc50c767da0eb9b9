package project

import (
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"

	"github.com/crdshift/crdshift/api/v1alpha1"
	"github.com/crdshift/crdshift/internal/diff/acceptance"
	"github.com/crdshift/crdshift/internal/engine"
	"github.com/crdshift/crdshift/internal/files/git"
	"github.com/crdshift/crdshift/internal/files/input"
	"github.com/crdshift/crdshift/internal/project/finding"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// Release is the one that the working directory is compared with.
type Release struct {
	// Ref is a tag, or the revision of --since.
	Ref string
	// IsLastTag is false where --since names another revision.
	IsLastTag bool
	// CRDs are paths of the form REF:PATH.
	CRDs []string
	// Migrations is empty, and not nil, if it has none.
	Migrations *engine.Set
}

// LastRelease returns the release that since names, or else the last one that is tagged. It returns nil if nothing has been released.
func (p *Project) LastRelease(since string) (*Release, error) {
	tag, err := git.LastRelease(p.Tags)
	if since == "" && (err != nil || tag == "") {
		return nil, err
	}
	r := &Release{Ref: cmp.Or(since, tag), IsLastTag: since == "" || since == tag}
	files, here, err := git.Resolve(r.Ref, ".")
	if err != nil {
		return nil, err
	}
	// The files may have been elsewhere then.
	then := p
	if data, err := fs.ReadFile(files, path.Join(here, v1alpha1.ProjectFile)); err == nil {
		if then, err = parse(r.Ref+":"+v1alpha1.ProjectFile, data); err != nil {
			return nil, err
		}
	}
	for _, name := range then.CRDs {
		r.CRDs = append(r.CRDs, r.Ref+":"+path.Join(here, filepath.ToSlash(name)))
	}
	docs, err := readDocuments(files, path.Join(here, filepath.ToSlash(then.Migrations)))
	if err == nil {
		r.Migrations, err = compile(docs)
	}
	if err != nil {
		return nil, fmt.Errorf("the Migrations of %s: %w", r.Ref, err)
	}
	return r, nil
}

// readDocuments returns none for a directory that is not there.
func readDocuments(files *git.Tree, dir string) ([]input.Document, error) {
	if _, err := files.Stat(dir); err != nil {
		return nil, nil
	}
	below, err := fs.Sub(files, dir)
	if err != nil {
		return nil, err
	}
	return input.ReadFS(below)
}

// edits finds the released Migrations that have been changed, and the new ones that would run before them.
func (w *Workspace) edits() (all []finding.Finding) {
	add := func(at engine.Position, format string, args ...any) {
		all = append(all, finding.Finding{Severity: finding.Error, Code: "ReleasedMigration", File: at.File, Line: at.Line, Message: fmt.Sprintf(format, args...)})
	}
	const cure = "\nfix: restore it, and put the change in a new file: clusters have been through it as it was"
	now := w.migrations.All()
	var kept []*engine.Migration
	for _, was := range w.released().All() {
		isSameKind := func(m *engine.Migration) bool { return m.GroupKind == was.GroupKind }
		same := slices.IndexFunc(now, func(m *engine.Migration) bool { return acceptance.IsSameMigration(m, was) && !slices.Contains(kept, m) })
		namesake := slices.IndexFunc(now, func(m *engine.Migration) bool { return isSameKind(m) && m.Name == was.Name })
		switch {
		case same >= 0:
			isLater := func(m *engine.Migration) bool { return isSameKind(m) && !m.IsMove() && m.Age() > now[same].Age() }
			if !was.IsMove() && slices.ContainsFunc(kept, isLater) {
				add(now[same].Position, "the Migration %s is read earlier than it was in %s\nfix: restore the order of the files", was.Name, w.release.Ref)
			}
			kept = append(kept, now[same])
		case namesake >= 0:
			add(now[namesake].Position, "the steps of the Migration %s differ from those that %s has released"+cure, was.Name, w.release.Ref)
			kept = append(kept, now[namesake])
		case slices.ContainsFunc(kept, isSameKind) || w.isLastOfAKind(was):
			add(engine.Position{File: filepath.Join(w.Migrations, was.Position.File)},
				"the Migration %s of %s is gone or has another name\nfix: restore it: only a kind's oldest Migrations may be deleted, and none that its CRD names", was.Name, w.release.Ref)
		}
	}
	for _, m := range now {
		isLater := func(k *engine.Migration) bool { return k.GroupKind == m.GroupKind && !k.IsMove() && k.Age() > m.Age() }
		if !m.IsMove() && !slices.Contains(kept, m) && slices.ContainsFunc(kept, isLater) {
			add(m.Position, "the Migration %s is new, and is read before a released one\nfix: rename its file so that it is read last", m.Name)
		}
	}
	return all
}

// isLastOfAKind reports whether a released Migration is one that the CRD of its kind names, or ends that kind's history.
func (w *Workspace) isLastOfAKind(m *engine.Migration) bool {
	if m.IsMove() {
		return crd.Find(w.crds, m.Destination) != nil && crd.Find(w.oldCRDs, m.GroupKind) != nil
	}
	kind := w.released().Kind(m.GroupKind)
	return (m.Age() == len(kind.Migrations) || m.Name == kind.LastName()) && crd.Find(w.crds, m.GroupKind) != nil
}

// otherTags warns where the repository has releases and the pattern matches none, since nothing is compared then.
func (w *Workspace) otherTags() []finding.Finding {
	tags, _ := git.Tags("*") // LastRelease has run the same
	i := slices.IndexFunc(tags, versionInTag.MatchString)
	if i < 0 {
		return nil
	}
	return []finding.Finding{{
		Severity: finding.Warning, Code: "OtherTags", File: v1alpha1.ProjectFile, Line: w.lineOf("tags"),
		Message: fmt.Sprintf("no tag is like %s, though there are tags such as %s\nfix: if those are releases of these CRDs, correct the pattern", w.Tags, tags[i]),
	}}
}
