package move

import (
	"context"
	"slices"

	"github.com/crdshift/crdshift/internal/migrate/cr"
	"github.com/crdshift/crdshift/internal/migrate/journal"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/lastapplied"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/schemacheck"
)

// undoing is what a rollback has to do about one copy.
type undoing struct {
	copy *jsontree.Node
	link marks.Link
	// goes is true if the run has created the copy.
	goes bool
	// live is the original, or nil if that has to be created again.
	live *jsontree.Node
	// saved is the original as the backup has it last, with the finalizers that the run has taken. It may be nil.
	saved *jsontree.Node
	// want is what the original is to hold.
	want *jsontree.Node
	// warnings name what has no way back.
	warnings problem.Faults
}

// newUndoing returns nil for an object that the rollback leaves alone, with its original.
func (m *Move) newUndoing(ctx context.Context, copied *jsontree.Node, runID string, force bool) (*undoing, error) {
	link, err := linkOf(copied, marks.MovedFromAnnotation)
	if link == nil || link.CRD != m.Source.Name {
		return nil, err
	}
	u := &undoing{copy: copied, link: *link, goes: link.Run == runID}
	history, err := m.Backup.History(ctx, withMetadata(jsontree.NewObject(), "uid", jsontree.NewString(link.UID)))
	if err != nil {
		return nil, err
	}
	if !u.goes && !slices.ContainsFunc(history.Entries, func(e *journal.Entry) bool { return e.Deletes }) {
		return nil, nil
	}
	u.saved = lastSaved(history)
	if u.live, err = m.originals().Named(ctx, link.Name); err != nil {
		return nil, err
	}
	base := u.live
	if u.live == nil || isTerminating(u.live) {
		if base = u.saved; isTerminating(copied) {
			return u, nil // someone has deleted both
		}
	}
	switch {
	case base == nil:
		return nil, problem.New(problem.CreatedSince, "its original is gone, and is not in the backup").WithCure("save it, delete it, and roll back again")
	case u.live != nil && isTerminating(u.live) && !isOrphaning(u.live):
		return nil, problem.New(problem.Terminating, "its original is being deleted, and cannot come back before that is over").WithCure("see to the original's finalizers, and roll back again")
	case u.goes:
		return u, m.carryBack(u, base, force)
	}
	u.want = base
	return u, nil
}

func lastSaved(history journal.History) *jsontree.Node {
	if history.Latest() == nil {
		return nil
	}
	saved := history.Latest().Before
	for _, e := range slices.Backward(history.Entries) {
		if !e.Deletes || len(finalizersOf(saved)) > 0 {
			break
		}
		// The entry of a resumed run is from after the killed one has taken them.
		saved = withMetadata(withMetadata(saved, "finalizers", e.Before.Get("metadata", "finalizers")), "managedFields", e.Before.Get("metadata", "managedFields"))
	}
	return saved
}

// carryBack sets want: an original with the edits that its copy has had.
func (m *Move) carryBack(u *undoing, original *jsontree.Node, force bool) error {
	u.want = original
	now, own := digestsOf(u.copy), digestsOf(original)
	isCurrent := original == u.live // else an edit that a later run has carried over may be in the copy alone
	needs := func(p part) bool { return !p.same(now, u.link.Copy) || !isCurrent && !p.same(own, u.link.Original) }
	for _, p := range []struct {
		digest part
		pick   cr.Part
		isMain bool
	}{{spec, cr.Spec, true}, {metadata, userMetadata, true}, {status, cr.Status, false}} {
		if !needs(p.digest) {
			continue
		}
		isOwnEdit := isCurrent && !p.digest.same(own, u.link.Original)
		edited, lost := m.withEdits(u.want, u.copy, p.pick)
		switch {
		case lost == "" && (!isOwnEdit || cr.Same(sharedContent, edited, u.want)):
			u.want = edited
		case !p.isMain:
			u.warnings = append(u.warnings, problem.New(problem.StatusReset, "the original keeps its own status, and not what has been written to the copy's").WithCure("its operator writes that anew"))
		case force:
			u.warnings = append(u.warnings, problem.New(problem.ValueDropped, "an edit of the copy has not come back to the original; the backup has the copy"))
		case lost == "":
			return problem.New(problem.EditedTwice, "both it and its original have been edited since the move").WithCure("make the two agree; or keep the original as it is, with --force")
		default:
			return problem.New(problem.EditedSince, "%s was edited since the move, and has no way back", lost).WithCure("undo the edit; or drop it, with --force")
		}
	}
	return nil
}

// userMetadata is a cr.Part: the labels and annotations, but for those that tools keep for each kind.
func userMetadata(object *jsontree.Node) *jsontree.Node {
	return jsontree.NewObject(jsontree.Member{Key: "metadata", Value: sharedMain(withoutAnnotations(object, append([]string{lastapplied.Key}, ownAnnotations...)...)).Get("metadata")})
}

// withEdits returns an original changed so that a new move would make one part of the copy of it.
// Failing that, lost names where the two would differ.
func (m *Move) withEdits(original, copied *jsontree.Node, pick cr.Part) (edited *jsontree.Node, lost string) {
	if m.journey == nil {
		return nil, "something that only the Migrations could bring back"
	}
	unedited, err := m.convert(original)
	if err != nil {
		return nil, "its original"
	}
	differences := jsontree.Diff(pick(unedited.want), pick(copied))
	if len(differences) == 0 {
		return original, ""
	}
	lost = differences[0].Path.Pattern().String()
	before, beforeErr := m.journey.RunBack(unedited.want)
	partly := unedited.want.Clone() // with the edits of this part alone
	for _, c := range differences {
		setAt(partly, c.Path, c.New)
	}
	after, afterErr := m.journey.RunBack(partly)
	if beforeErr != nil || afterErr != nil {
		return nil, lost
	}
	edited = original.Clone()
	for _, c := range jsontree.Diff(withoutOwn(before), withoutOwn(after)) {
		if !setAt(edited, c.Path, c.New) {
			return nil, lost
		}
	}
	edited = schemacheck.Read(m.fromSchema, edited)
	again, err := m.convert(edited)
	if err != nil || len(schemacheck.Judge(m.fromSchema, edited.Map(), schemacheck.Update).Errors) > 0 {
		return nil, lost
	}
	if left := jsontree.Diff(pick(again.want), pick(copied)); len(left) > 0 {
		return nil, left[0].Path.Pattern().String()
	}
	return edited, ""
}

func withoutOwn(object *jsontree.Node) *jsontree.Node {
	out := cr.Without(object, "metadata")
	out.Set("metadata", userMetadata(object).Get("metadata"))
	return out
}

// setAt writes a value, or with nil removes one, and reports whether the path leads anywhere.
func setAt(n *jsontree.Node, path objpath.Path, value *jsontree.Node) bool {
	child := n.Find(path[:1])
	switch isField := path[0].Kind == objpath.Field && n.Is(jsontree.Object); {
	case len(path) == 1 && isField && value == nil:
		n.Delete(path[0].Name)
	case len(path) == 1 && isField:
		n.Set(path[0].Name, value)
	case len(path) == 1 && child != nil && value != nil:
		*child = *value
	case child == nil && isField:
		n.Set(path[0].Name, jsontree.NewObject())
		return setAt(n.Get(path[0].Name), path[1:], value)
	default:
		return len(path) > 1 && child != nil && setAt(child, path[1:], value)
	}
	return true
}
