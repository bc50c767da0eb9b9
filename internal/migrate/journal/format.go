// Package journal keeps what a run needs to be resumed or undone.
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

	"github.com/crdshift/crdshift/internal/jsontree"
	"github.com/crdshift/crdshift/internal/marks"
)

// The versions of Part. Every later release has to read them.
const (
	formatAlone = 1
	// formatGrouped differs only in that the part's Secret may hold later parts too, which a reader of
	// formatAlone would not see.
	formatGrouped = 2
	// format is the latest.
	format = formatGrouped
)

// Kind says what a Part holds.
type Kind string

// The kinds of part.
const (
	KindCRD     Kind = "crd"
	KindObjects Kind = "objects"
	KindOwned   Kind = "owned"
	// KindMove says that the CRD's objects move. The originals are in parts of KindObjects, under OriginalsOf.
	KindMove Kind = "move"
	// KindReplaced says that other CRDs than a bridge have stood since the earlier parts.
	KindReplaced Kind = "replaced"
	// KindVerified says that every change in the CRD's earlier parts has been made.
	KindVerified Kind = "verified"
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
	// Intruders are the CRDs of a part of KindReplaced.
	Intruders []*apiextensionsv1.CustomResourceDefinition `json:"intruders,omitempty"`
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
	// Private is true if the run serves only a private version.
	Private bool `json:"private,omitempty"`
	// Hosted is true if it has served the conversion itself.
	Hosted bool `json:"hosted,omitempty"`
	// Loose is true if its bridge accepts both shapes.
	Loose bool `json:"loose,omitempty"`
	// Versions are those that objects may have been stored in.
	Versions []string `json:"versions,omitempty"`
	// Written are the paths that the steps change.
	Written []string `json:"written,omitempty"`
	// Removed are those that they only drop.
	Removed []string `json:"removed,omitempty"`
	// Renames lead to the fields of the status that the steps only move.
	Renames []Rename `json:"renames,omitempty"`
	// Origin is nil in a backup of the first release.
	Origin *Origin `json:"origin,omitempty"`
}

// Origin is what a run began with, beside the CRDs.
type Origin struct {
	// User is who ran it, if the API server tells.
	User string `json:"user,omitempty"`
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

// Rename is a field's path before the steps and after them.
type Rename struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// Entry is one object, just before a write.
type Entry struct {
	Before *jsontree.Node `json:"before"`
	// After is what the run meant to make of it, if that differs.
	After *jsontree.Node `json:"after,omitempty"`
	// Stored is Before at the old storage version, where a webhook converts it.
	Stored *jsontree.Node `json:"stored,omitempty"`
	// Later is true if the run may have changed the object already. A rollback goes to
	// the last Entry for which it is false.
	Later bool `json:"later,omitempty"`
	// Emits are the objects that the run is about to create for it.
	Emits []Emitted `json:"emits,omitempty"`
	// Deletes is true if the run is about to delete this original of a move.
	Deletes bool `json:"deletes,omitempty"`
	// Restored is true if the spec of Before is from an earlier entry: another CRD had pruned the live one.
	Restored bool `json:"restored,omitempty"`
	// Marked is true if the write of the spec marks the status as pending.
	Marked bool `json:"marked,omitempty"`
	// Undoes is true for an entry of a rollback, which carries back what others have written since the run.
	Undoes bool `json:"undoes,omitempty"`

	// Index sets these. Number is that of the entry's part, and Made is true if a part
	// of KindVerified follows.
	Number int  `json:"-"`
	Made   bool `json:"-"`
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
	return &part, nil
}
