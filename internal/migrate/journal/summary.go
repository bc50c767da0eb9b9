package journal

import (
	"context"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/schema/crd"
	"github.com/crdshift/crdshift/internal/schema/history"
)

// What a backup tells of its run, from a part or two.

// Began returns the time in the run's ID.
func (r *Run) Began() time.Time { return BeganAt(r.ID) }

// BeganAt returns the time in a run's ID, or the zero time.
func BeganAt(id string) time.Time {
	const layout = "20060102-150405"
	began, _ := time.Parse(layout, id[:min(len(id), len(layout))])
	return began
}

// numbersOf returns those of a CRD's parts of some kinds.
func (r *Run) numbersOf(name string, kinds ...Kind) (numbers []int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i, part := range r.names {
		if slices.ContainsFunc(kinds, func(kind Kind) bool { return strings.HasSuffix(part, suffix(kind, name)) }) {
			numbers = append(numbers, i+1)
		}
	}
	return numbers
}

// last returns the last part of a kind, or nil.
func (r *Run) last(ctx context.Context, kind Kind, name string) (*Part, error) {
	if numbers := r.numbersOf(name, kind); len(numbers) > 0 {
		return r.Read(ctx, numbers[len(numbers)-1])
	}
	return nil, nil
}

// Record returns the run's last for a CRD, or nil.
func (r *Run) Record(ctx context.Context, name string) (*Record, error) {
	part, err := r.last(ctx, KindCRD, name)
	if part == nil {
		return nil, err
	}
	return part.Record, nil
}

// UID returns that of a CRD of the run, or "" if the backup does not tell. It tells one
// cluster's runs from another's in a directory that they share.
func (r *Run) UID(ctx context.Context, name string) (types.UID, error) {
	numbers := r.numbersOf(name, KindCRD)
	if len(numbers) == 0 {
		return "", nil
	}
	first, err := r.Read(ctx, numbers[0])
	if err != nil || first.Record == nil {
		return "", err
	}
	if first.Record.Old != nil {
		return first.Record.Old.UID, nil
	}
	end, err := r.last(ctx, KindEnd, "")
	if end == nil {
		return "", err
	}
	return end.Left[name].UID, nil
}

// Mark returns the one that a finished run has left on a CRD, or nil. Of a run of the first
// release, it returns what the record tells.
func (r *Run) Mark(ctx context.Context, name string) (*marks.Run, error) {
	end, err := r.last(ctx, KindEnd, "")
	if end == nil {
		return nil, err
	}
	if left, ok := end.Left[name]; ok {
		return &left.Mark, nil
	}
	record, err := r.Record(ctx, name)
	if record == nil {
		return nil, err
	}
	past := history.After(marks.Past{}, nil, record.Old, record.Target)
	return &marks.Run{Format: marks.RunFormat, ID: r.ID, State: marks.Finished, StoredAs: crd.StorageVersion(record.Target), Past: &past}, nil
}

// Index reads the parts about one CRD.
func (r *Run) Index(ctx context.Context, name string) (*Index, error) {
	index := NewIndex(r, name)
	for _, number := range r.numbersOf(name, KindObjects, KindVerified) {
		part, err := r.Read(ctx, number)
		if err != nil {
			return nil, err
		}
		index.Note(part)
	}
	return index, nil
}
