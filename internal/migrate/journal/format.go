// Package journal is the backup of a run: each object before and after its change, written
// before the object is. A run is resumed and undone from it.
//
// A run is a sequence of parts that are only ever added, each named
// NUMBER-KIND-CRD, where CRD is a digest of the CRD's name. A part is gzipped JSON,
// with the SHA-256 of that JSON in the gzip header's comment.
package journal

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
)

// format is the version of Part. Every later release has to read it. The parts of formats 1 and 2 decode
// as they are: they lack Held and Notes, and their other fields have kept their meaning.
const format = 3

// Kind says what a Part holds.
type Kind string

// The kinds of part.
const (
	KindCRD     Kind = "crd"
	KindObjects Kind = "objects"
	KindOwned   Kind = "owned"
	// KindMove says that the CRD's objects move. The originals are in parts of KindObjects, under OriginalsOf.
	KindMove Kind = "move"
	// KindReplaced says that someone else's CRD has stood since the earlier parts.
	KindReplaced Kind = "replaced"
	// KindNotes holds what a run knows of the objects that it has named.
	KindNotes Kind = "notes"
	// KindVerified says that the CRD and all its objects are upgraded, and KindRestored that they are rolled back.
	KindVerified Kind = "verified"
	KindRestored Kind = "restored"
	// KindFence holds nothing. It takes the number that a paused run may still be about to write.
	KindFence Kind = "fence"
	// KindEnd says that the run finished, and KindUndone that it was rolled back.
	KindEnd    Kind = "end"
	KindUndone Kind = "undone"
)

// Part is one unit of a backup.
type Part struct {
	Format int    `json:"format"`
	Run    string `json:"run"`
	Number int    `json:"number"`
	Kind   Kind   `json:"kind"`
	CRD    string `json:"crd,omitempty"`

	Record  *Record `json:"record,omitempty"`
	Move    *Move   `json:"move,omitempty"`
	Objects []Entry `json:"objects,omitempty"`
	Owned   []Owned `json:"owned,omitempty"`
	// Held are the paths of the fields that were held for Objects.
	Held  []string `json:"held,omitempty"`
	Notes []Note   `json:"notes,omitempty"`
	// Reviewed is true if Notes name every object that was written under someone else's CRD.
	Reviewed bool `json:"reviewed,omitempty"`
	// Generation is that of someone else's CRD, in a part of KindReplaced.
	Generation int64 `json:"generation,omitempty"`
	// Left holds, in a part of KindEnd, what the run leaves on each CRD. Whoever replaces a CRD drops its mark.
	Left map[string]Left `json:"left,omitempty"`

	// Size is that of the part in its store. Run.Read sets it.
	Size int `json:"-"`
}

// Move is where a CRD's objects go.
type Move struct {
	// Destination is the name of a CRD of the run.
	Destination string `json:"destination"`
	// Included is the age of their kind's history that the originals have.
	Included int `json:"included,omitempty"`
}

// OriginalsOf stands for a CRD's name in the parts that hold the originals of its move.
func OriginalsOf(crd string) string { return crd + "/originals" }

// Left is a CRD as a run has left it.
type Left struct {
	UID  types.UID `json:"uid"`
	Mark marks.Run `json:"mark"`
}

// Record is a CRD before and after the run. A resumed run with another target adds another.
type Record struct {
	// Old is nil if the run creates the CRD.
	Old    *apiextensionsv1.CustomResourceDefinition `json:"old,omitempty"`
	Target *apiextensionsv1.CustomResourceDefinition `json:"target"`
	// Since is the objects' resourceVersion before the run changed anything.
	Since string `json:"since,omitempty"`
	// Stays is true if the run leaves the CRD alone, and only moves its objects.
	Stays bool `json:"stays,omitempty"`
	// Converts is true if the run converts objects across versions with no webhook.
	Converts bool `json:"private,omitempty"`
	// Hosted is true if it has served the conversion itself.
	Hosted bool `json:"hosted,omitempty"`
	// Loose is true if its bridge accepts both shapes.
	Loose bool `json:"loose,omitempty"`
	// Versions are those that objects may have been stored in.
	Versions []string `json:"versions,omitempty"`
	// Written are the paths that the steps change.
	Written []string `json:"written,omitempty"`
	// Origin is nil in a backup of the first release.
	Origin *Origin `json:"origin,omitempty"`
}

// Origin is what a run began with, beside the CRDs.
type Origin struct {
	// User is who ran it, if the API server tells.
	User string `json:"user,omitempty"`
	// Installation is the one whose Job has made the run, as NAMESPACE/NAME. OwnedResources are where it has looked for dependents.
	Installation string `json:"installation,omitempty"`
	// Deferred is true if the release was applied before the objects were rewritten.
	Deferred       bool     `json:"deferred,omitempty"`
	OwnedResources []string `json:"ownedResources,omitempty"`
	// Migrations are the JSON of all that it was given. Included is the age of the kind's history that the old CRD had.
	Migrations []json.RawMessage `json:"migrations,omitempty"`
	Included   int               `json:"included,omitempty"`
	// Last is the mark of the finished run before it, or nil.
	Last *marks.Run `json:"last,omitempty"`
	// Admission is the webhook configuration for the old CRD's old writes, or nil.
	Admission *admissionv1.MutatingWebhookConfiguration `json:"admission,omitempty"`
}

// Last returns the mark of the finished run before the record's, or nil.
func (r *Record) Last() *marks.Run {
	if r.Origin != nil {
		return r.Origin.Last
	}
	if r.Old == nil {
		return nil
	}
	mark, _ := marks.ReadRun(r.Old.Annotations) // the run has read it once
	return mark
}

// Entry is one object, just before a write.
type Entry struct {
	Before *jsontree.Node `json:"before"`
	// After is what the run meant to make of it, if that differs.
	After *jsontree.Node `json:"after,omitempty"`
	// Stored is Before at the old storage version, where a webhook converts it.
	Stored *jsontree.Node `json:"stored,omitempty"`
	// Later is true if the run may have changed the object already, so that the earlier entries still count.
	Later bool `json:"later,omitempty"`
	// Emits are the objects that the run is about to create for it.
	Emits []Emitted `json:"emits,omitempty"`
	// Deletes is true if the run is about to delete this original of a move.
	Deletes bool `json:"deletes,omitempty"`
	// Undoes is true for an entry of a rollback.
	Undoes bool `json:"undoes,omitempty"`
	// Forced is true if that drops values which have no way back.
	Forced bool `json:"forced,omitempty"`
	// Checked is true if Before lacks no value, and has the shape that the run leads to: a person has said so, or the run has confirmed it.
	Checked bool `json:"checked,omitempty"`

	// Held is that of the entry's part. It is nil in a journal that does not say.
	Held []objpath.Path `json:"-"`
	// Made is true if a part of KindVerified follows. Index sets it.
	Made bool `json:"-"`
}

// Parts picks from the two parts of an object that take a write each.
type Parts struct {
	Main   bool `json:"main,omitempty"`
	Status bool `json:"status,omitempty"`
}

// Note is what a run knows of an object that it has named. It stands until the object's next Entry.
type Note struct {
	// Object is its identity or, where that may have been pruned since, all of it.
	Object *jsontree.Node `json:"object"`
	// Unwritten are the parts that the run is certain not to have written.
	Unwritten Parts `json:"unwritten,omitzero"`
	// Doubt, if set, is why a person has to look at it.
	Doubt string `json:"doubt,omitempty"`
}

// Meant returns what the object should be after the write.
func (e *Entry) Meant() *jsontree.Node {
	if e.After == nil {
		return e.Before
	}
	return e.After
}

// Original returns what a rollback makes of the object.
func (e *Entry) Original() *jsontree.Node {
	if e.Stored == nil {
		return e.Before
	}
	return e.Stored
}

// Emitted is an object from an emit step, and its path on the API server.
type Emitted struct {
	Path   string         `json:"path"`
	Object *jsontree.Node `json:"object"`
}

// Owned is an object whose owner references the run points at another version.
type Owned struct {
	Path string `json:"path"`
	UID  string `json:"uid"`
	// APIVersions holds the earlier ones, by the owner's UID.
	APIVersions map[string]string `json:"apiVersions"`
}

func checksum(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }

func encode(part Part) ([]byte, error) {
	data, err := json.Marshal(part)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	zipper, err := gzip.NewWriterLevel(&out, gzip.BestSpeed)
	if err != nil {
		return nil, err
	}
	zipper.Comment = checksum(data)
	_, err = zipper.Write(data)
	err = errors.Join(err, zipper.Close())
	return out.Bytes(), err
}

// maxPartSize is far above any page of objects.
const maxPartSize = 1 << 30

func decode(zipped []byte) (*Part, error) {
	reader, err := gzip.NewReader(bytes.NewReader(zipped))
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(reader, maxPartSize))
	if err != nil {
		return nil, err
	}
	if reader.Comment != checksum(data) {
		return nil, errors.New("its checksum does not match")
	}
	var part Part
	if err := json.Unmarshal(data, &part); part.Format > format {
		return nil, fmt.Errorf("it has format %d, and this crdshift reads up to %d: use a newer one", part.Format, format)
	} else if err != nil {
		return nil, err
	}
	held := ParsePaths(part.Held)
	for i := range part.Objects {
		part.Objects[i].Held = held
	}
	return &part, nil
}

// PrintPaths returns paths as a journal holds them.
func PrintPaths(paths []objpath.Path) (texts []string) {
	for _, path := range paths {
		texts = append(texts, path.String())
	}
	return texts
}

// ParsePaths is the reverse of PrintPaths.
func ParsePaths(texts []string) (paths []objpath.Path) {
	for _, text := range texts {
		path, _ := objpath.Parse(text) // only the root has no text to parse
		paths = append(paths, path)
	}
	return paths
}
