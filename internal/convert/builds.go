package convert

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/crdshift/crdshift/internal/convert/kustomize"
)

// checkBuilds builds each tree with its converted files. It holds back those that break a build, and judges
// each patched base as it is built. A file that is held may be in other trees, which are then checked again.
func (c *Converter) checkBuilds(ctx context.Context, trees []*kustomize.Tree, all members) {
	checkedWith, judged := map[*kustomize.Tree]int{}, map[*kustomize.Object]judgement{}
	for isSettled := false; !isSettled && ctx.Err() == nil; {
		isSettled = true
		for _, tree := range trees {
			check := treeCheck{Converter: c, tree: tree, all: all, judged: judged}
			changed := check.changed()
			if count, isChecked := checkedWith[tree]; isChecked && count == len(changed) || ctx.Err() != nil {
				continue
			}
			checkedWith[tree], isSettled = len(changed), false
			if check.run(ctx, changed) {
				all.spreadHolds()
			}
		}
		if isSettled && all.settleUnjudged(trees, judged) {
			all.spreadHolds()
			isSettled = false
		}
	}
}

// treeCheck is one look at one tree.
type treeCheck struct {
	*Converter
	tree   *kustomize.Tree
	all    members
	judged map[*kustomize.Object]judgement
}

// changed returns the tree's files that are going to be written or printed.
func (t treeCheck) changed() (changed []*member) {
	for _, path := range slices.Sorted(maps.Keys(t.tree.Files)) {
		if m := t.all[path]; m != nil && m.Changed && (m.isNamed || t.Separately) {
			changed = append(changed, m)
		}
	}
	return changed
}

func (t treeCheck) build(changed []*member) ([]kustomize.Built, error) {
	edited := map[string][]byte{}
	for _, m := range changed {
		edited[m.source.real] = m.After
	}
	return t.tree.Build(edited)
}

// run reports whether it has held or failed a file.
func (t treeCheck) run(ctx context.Context, changed []*member) bool {
	hasPatchedBase := slices.ContainsFunc(t.tree.Objects, t.isToJudge)
	if !hasPatchedBase && (len(changed) == 0 || t.Separately) {
		return false
	}
	after, err := t.build(changed)
	before, errBefore := after, err
	if len(changed) > 0 && (err != nil || hasPatchedBase) {
		before, errBefore = t.build(nil)
	}
	switch {
	case err == nil:
		return t.judge(before, after)
	case errBefore != nil || t.Separately: // it was broken, or half converted, before this run
		return false
	}
	t.holdWhatBreaks(ctx, nil, inGroups(changed))
	return true
}

func inGroups(changed []*member) (groups [][]*member) {
	isGrouped := map[*member]bool{}
	for _, m := range changed {
		if !isGrouped[m] {
			groups = append(groups, m.linked(func(other *member) bool { return other.Changed && other.isNamed }))
			for _, other := range groups[len(groups)-1] {
				isGrouped[other] = true
			}
		}
	}
	return groups
}

// holdWhatBreaks finds by halving the groups that break the build when they are
// added to the accepted files. It returns the accepted files with the other groups.
func (t treeCheck) holdWhatBreaks(ctx context.Context, accepted []*member, groups [][]*member) []*member {
	with := slices.Concat(accepted, slices.Concat(groups...))
	if ctx.Err() != nil {
		return accepted
	}
	if _, err := t.build(with); err == nil {
		return with
	}
	if half := len(groups) / 2; half > 0 {
		return t.holdWhatBreaks(ctx, t.holdWhatBreaks(ctx, accepted, groups[:half]), groups[half:])
	}
	for _, m := range groups[0] {
		m.hold(fmt.Sprintf("%s would no longer build: look there for a patch, replacement or variable that needs the old object, or an object that would be there twice", t.name()))
	}
	return accepted
}

// name returns what messages call the tree.
func (t treeCheck) name() string {
	if filepath.Dir(t.tree.File) == t.tree.Dir && kustomize.IsFileName(filepath.Base(t.tree.File)) {
		return shown(t.tree.File)
	}
	return fmt.Sprintf("%s:%d", shown(t.tree.File), t.tree.Line)
}
