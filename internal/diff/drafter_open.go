package diff

import (
	"cmp"
	"fmt"

	"github.com/crdshift/crdshift/api/v1alpha1"
	"github.com/crdshift/crdshift/internal/diff/acceptance"
	"github.com/crdshift/crdshift/internal/diff/draft"
	"github.com/crdshift/crdshift/internal/phrase"
)

var cures = map[Code]string{
	RequiredAdded: "fill it with default or set, refuse such objects with require, or accept that",
	EnumNarrowed:  "map the other values, or refuse them with require",
	TypeChanged:   "convert it with cast or set",
	FieldRemoved:  "move it or remove it",
}

// leave turns each change that is still open into a decision for a person. All stricter validation is one.
func (d *drafter) leave() {
	var stricter []Change
	for i, changes := range [][]Change{d.open(), d.openGoingBack()} {
		for _, c := range changes {
			switch {
			case c.Status != Breaking || c.stepless:
			case c.isStricter():
				stricter = append(stricter, c)
			default:
				cure := cmp.Or(cures[c.Code], "bring objects into line with set, or refuse them with require")
				message := cmp.Or(c.what, c.Message)
				d.add(draft.Ask(c.at, fmt.Sprintf("%s%s: %s; %s", []string{"", "going back, "}[i], c.Code, message, cure)))
			}
		}
	}
	if len(stricter) == 0 {
		return
	}
	accept := v1alpha1.Acceptance{
		Code:   acceptance.Stricter,
		Reason: fmt.Sprintf("To review: one schema validates more than the other, in %s that crdshift diff lists. crdshift plan finds the objects that fail.", phrase.Count(len(stricter), "way")),
	}
	common := stricter[0].at
	for _, c := range stricter {
		for !c.at.Under(common) {
			common = common[:len(common)-1]
		}
	}
	if len(common) > 0 {
		accept.Path = common.String()
	}
	if d.asksAboutStricter {
		for _, c := range stricter {
			d.add(draft.Ask(c.at, "one schema validates more than the other, and spec.accept passes that: give it a reason, or bring objects into line with set or require"))
		}
	}
	d.Accept = append(d.Accept, accept)
}
