package journal

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Store holds the parts of runs. A part is there whole or not at all.
type Store interface {
	fmt.Stringer
	// put writes a group if mayWrite allows it. If it fails, the first few parts may be there. It fails also
	// where the process is paused after mayWrite, and another writes a part of that number meanwhile.
	put(ctx context.Context, run string, parts group, mayWrite permission) error
	// get returns a part, and perhaps others of its group. first is the first of those.
	get(ctx context.Context, run, first, name string) (group, error)
	// list returns the names of all parts, by run and group.
	list(ctx context.Context) (map[string][][]string, error)
	remove(ctx context.Context, run string) error
	// SaveReport replaces the report of a CRD.
	SaveReport(ctx context.Context, report Report) error
	Reports(ctx context.Context) ([]Report, error)
	// Check tells whether a part could be written, and leaves nothing behind.
	Check(ctx context.Context) error
}

// permission returns an error if the run has lost its lock.
type permission = func(context.Context) error

// Run is the backup of one run. It is safe for concurrent use.
type Run struct {
	// ID sorts after those of the runs before it.
	ID string

	store Store
	guard permission

	mu    sync.Mutex
	names []string
	// firstOf holds, for a part that the store keeps with others, the first of them.
	firstOf map[string]string
	// lastRead is the last such group that was read.
	lastRead group

	// parts has them numbered and written by one caller at a time, who alone uses unsure.
	parts batcher[Part]
	// unsure is the last group, if its write has failed in a way that may still let it land.
	unsure group
}

// group is one part of any size, or several small ones in a row.
type group []encodedPart

func (g group) names() (names []string) {
	for _, part := range g {
		names = append(names, part.name)
	}
	return names
}

// find returns nil if the group has no such part.
func (g group) find(name string) []byte {
	if i := slices.IndexFunc(g, func(p encodedPart) bool { return p.name == name }); i >= 0 {
		return g[i].data
	}
	return nil
}

type encodedPart struct {
	name string
	data []byte
}

// NewRun returns a run that has no part yet.
func NewRun(store Store) *Run { return &Run{ID: newID(time.Now()), store: store} }

const idLayout = "20060102-150405.000"

func newID(began time.Time) string {
	return strings.Replace(began.UTC().Format(idLayout), ".", "", 1) + "-" + strings.ToLower(rand.Text()[:4])
}

// Follow gives a run that has no part yet an ID which sorts after another's, whatever the two clients' clocks say.
func (r *Run) Follow(id string) {
	if began := BeganAt(id); id >= r.ID && !began.IsZero() {
		r.ID = newID(began.Add(time.Second))
	}
}

// Missing returns how many of the run's parts the store no longer has.
func (r *Run) Missing(ctx context.Context) (int, error) {
	groups, err := r.store.list(ctx)
	r.mu.Lock()
	defer r.mu.Unlock()
	return max(0, len(r.names)-len(slices.Concat(groups[r.ID]...))), err
}

// Runs returns the runs in a store, the newest first.
func Runs(ctx context.Context, store Store) ([]*Run, error) {
	groups, err := store.list(ctx)
	if err != nil {
		return nil, fmt.Errorf("listing the backups in %s: %w", store, err)
	}
	var runs []*Run
	for _, id := range slices.Backward(slices.Sorted(maps.Keys(groups))) {
		r := &Run{ID: id, store: store}
		for _, names := range groups[id] {
			r.note(names)
		}
		slices.Sort(r.names)
		runs = append(runs, r)
	}
	return runs, nil
}

// note takes in a group that is in the store.
func (r *Run) note(names []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.names = append(r.names, names...)
	if r.firstOf == nil {
		r.firstOf = map[string]string{}
	}
	for _, name := range names[1:] {
		r.firstOf[name] = names[0]
	}
}

// Guard makes the run ask before it writes or deletes, and give that up if guard fails.
func (r *Run) Guard(guard func(context.Context) error) { r.guard = guard }

func (r *Run) mayWrite(ctx context.Context) error {
	if r.guard == nil {
		return nil
	}
	return r.guard(ctx)
}

func (r *Run) String() string { return fmt.Sprintf("%s (run %s)", r.store, r.ID) }

func suffix(kind Kind, crd string) string {
	sum := sha256.Sum256([]byte(crd))
	return fmt.Sprintf("-%s-%x", kind, sum[:6])
}

func number(name string) int {
	digits, _, _ := strings.Cut(name, "-")
	n, _ := strconv.Atoi(digits)
	return n
}

// Has reports whether there is a part of this kind. crd is empty for KindEnd and KindUndone.
func (r *Run) Has(kind Kind, crd string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	ending := suffix(kind, crd)
	return slices.ContainsFunc(r.names, func(name string) bool { return strings.HasSuffix(name, ending) })
}

// IsEmpty reports whether nothing has been written yet.
func (r *Run) IsEmpty() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.names) == 0
}

// IsOpen reports whether the run has neither finished nor been rolled back.
func (r *Run) IsOpen() bool { return !r.Has(KindEnd, "") && !r.Has(KindUndone, "") }

// Read returns one part.
func (r *Run) Read(ctx context.Context, n int) (*Part, error) {
	r.mu.Lock()
	name := r.names[n-1]
	r.mu.Unlock()
	if number(name) != n {
		return nil, fmt.Errorf("the backup in %s is damaged: part %d is missing", r, n)
	}
	data, err := r.fetch(ctx, name)
	if err != nil {
		return nil, fmt.Errorf("part %d of the backup in %s cannot be read: %w", n, r, err)
	}
	part, err := decode(data)
	if err == nil && (part.Run != r.ID || part.Number != n) {
		err = fmt.Errorf("it is part %d of run %s", part.Number, part.Run)
	}
	if err != nil {
		return nil, fmt.Errorf("the backup in %s is damaged: part %d: %w", r, n, err)
	}
	part.Size = len(data)
	return part, nil
}

func (r *Run) fetch(ctx context.Context, name string) ([]byte, error) {
	r.mu.Lock()
	first, known := cmp.Or(r.firstOf[name], name), r.lastRead.find(name)
	r.mu.Unlock()
	if known != nil {
		return known, nil
	}
	parts, err := r.store.get(ctx, r.ID, first, name)
	if len(parts) > 1 {
		r.mu.Lock()
		r.lastRead = parts
		r.mu.Unlock()
	}
	return parts.find(name), err
}

// Each reads all parts in order, and so checks the whole backup.
func (r *Run) Each(ctx context.Context, visit func(*Part)) error {
	for n := 1; n <= len(r.names); n++ {
		part, err := r.Read(ctx, n)
		if err != nil {
			return err
		}
		visit(part)
	}
	return nil
}

// Discard deletes the run.
func (r *Run) Discard(ctx context.Context) error {
	if err := r.mayWrite(ctx); err != nil {
		return err
	}
	return r.store.remove(ctx, r.ID)
}
