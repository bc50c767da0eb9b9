package journal

import (
	"context"
	"fmt"

	"github.com/crdshift/crdshift/internal/kube"
)

// Add writes a part and returns its number, which is above zero.
//
// Parts land in the order of their numbers, so that a gap always means damage. A run on many
// CRDs would wait a round trip for each, so the parts that come during one write share the next.
func (r *Run) Add(ctx context.Context, part Part) (int, error) {
	first, place, err := r.parts.add(ctx, r.write, part)
	if err != nil {
		return 0, err
	}
	return first + place, nil
}

// Fence keeps out the part that the run's earlier process, if that is only paused, may still be about to write.
// A store that refuses the fence has that part already, or would refuse it too.
func (r *Run) Fence(ctx context.Context) {
	if !r.IsEmpty() {
		_, _ = r.Add(ctx, Part{Kind: KindFence})
	}
}

// write returns the number of the first part.
func (r *Run) write(ctx context.Context, parts []Part) (int, error) {
	// Two parts with one number would damage the backup.
	if r.unsure != nil {
		if err := r.put(ctx, r.unsure); err != nil {
			return 0, err
		}
	}
	first := len(r.names) + 1
	groups, err := r.encodeAll(parts, first)
	if err != nil {
		return 0, err
	}
	for _, g := range groups {
		if err := r.put(ctx, g); err != nil {
			return 0, err
		}
	}
	return first, nil
}

// encodeAll numbers parts, and puts as many in a group as one Secret holds.
func (r *Run) encodeAll(parts []Part, first int) (groups []group, _ error) {
	room := 0
	for i, part := range parts {
		part.Format, part.Run, part.Number = format, r.ID, first+i
		data, err := encode(part)
		if err != nil {
			return nil, err
		}
		if len(data) > room {
			groups, room = append(groups, nil), pieceSize
		}
		room -= len(data)
		last := &groups[len(groups)-1]
		*last = append(*last, encodedPart{fmt.Sprintf("%07d%s", part.Number, suffix(part.Kind, part.CRD)), data})
	}
	return groups, nil
}

func (r *Run) put(ctx context.Context, parts group) error {
	if err := r.mayWrite(ctx); err != nil {
		return err
	}
	if err := r.store.put(ctx, r.ID, parts, r.mayWrite); err != nil {
		if !kube.NeverLanded(err) {
			r.unsure = parts
		}
		return fmt.Errorf("the backup cannot be written to %s: %w", r.store, err)
	}
	r.note(parts.names())
	r.unsure = nil
	return nil
}
