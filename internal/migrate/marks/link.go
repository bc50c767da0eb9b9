package marks

import (
	"encoding/json"
	"fmt"
)

const (
	// MovedToAnnotation, on the original of a moved object, and MovedFromAnnotation, on its copy, each hold a Link to the other.
	MovedToAnnotation   = "crdshift.dev/moved-to"
	MovedFromAnnotation = "crdshift.dev/moved-from"
	// KeepCopyAnnotation is what a person puts on a copy that is to stand, although its original has been edited too.
	KeepCopyAnnotation = "crdshift.dev/keep-copy"
	// MoveManager is the migrator's name in the managedFields of both. In the end it owns only that annotation.
	MoveManager = "crdshift-move"
	// LinkFormat is the format version of Link.
	LinkFormat = 1
)

// Link ties a moved object's original and its copy together, by name.
type Link struct {
	Format int `json:"format"`
	// CRD and Name, which is namespace/name or just the name, are the other's.
	CRD  string `json:"crd"`
	Name string `json:"name"`
	// Run has created the copy.
	Run string `json:"run"`
	// UID is the original's, by which a backup has it. Only the copy's Link has that.
	UID string `json:"uid,omitempty"`
	// Original and Copy are what each held when they last agreed. By these a later run tells which has been edited.
	Original Digests `json:"original"`
	Copy     Digests `json:"copy,omitzero"`
	// Pending is true until the last of the object's writes.
	Pending bool `json:"pending,omitempty"`
}

// Digests are those of an object's parts.
type Digests struct {
	Spec string `json:"spec"`
	// Metadata is of the labels and the annotations.
	Metadata string `json:"metadata"`
	Status   string `json:"status,omitempty"`
}

// ReadLink returns nil for the empty text.
func ReadLink(text string) (*Link, error) {
	if text == "" {
		return nil, nil
	}
	var link Link
	if err := json.Unmarshal([]byte(text), &link); err != nil {
		return nil, fmt.Errorf("the annotation of its move is damaged: %w", err)
	}
	if link.Format != LinkFormat {
		return nil, fmt.Errorf("the annotation of its move has format %d, and this crdshift reads format %d: use a newer crdshift", link.Format, LinkFormat)
	}
	return &link, nil
}

func (l Link) String() string {
	l.Format = LinkFormat
	text, _ := json.Marshal(l) // it holds only strings and numbers
	return string(text)
}
