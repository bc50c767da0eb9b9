package hazard

import (
	"context"
	"fmt"
	"path"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/crdshift/crdshift/internal/diff"
	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/object/jsontree"
	"github.com/crdshift/crdshift/internal/object/objpath"
	"github.com/crdshift/crdshift/internal/schema/crd"
)

// deprecatedFields finds the objects that set a field which the release deprecates.
func (c *Cluster) deprecatedFields(ctx context.Context, upgrades []Upgrade) (hazards []Hazard, _ error) {
	for _, u := range upgrades {
		resource := resourceOf(u.Live)
		fields := diff.NewlyDeprecated(u.Live, crd.Contracted(u.Target), resource.Version)
		if len(fields) == 0 {
			continue
		}
		users := make([][]string, len(fields))
		err := kube.EachTyped(ctx, c.Client.Dynamic.Resource(resource).List, metav1.ListOptions{}, func(o *unstructured.Unstructured) {
			object, _ := jsontree.FromAny(o.Object) // it came from JSON
			for i, field := range fields {
				if sets(object, field) {
					users[i] = append(users[i], path.Join(o.GetNamespace(), o.GetName()))
				}
			}
		})
		if err != nil {
			return hazards, fmt.Errorf("looking for objects of %s that set deprecated fields: %w", u.Live.Name, err)
		}
		for i, field := range fields {
			if len(users[i]) > 0 {
				hazards = append(hazards, Hazard{
					Code: FieldDeprecated, CRD: u.Live.Name, Objects: users[i], Evidence: []string{"it is set by " + firstFew(users[i])},
					Cause: fmt.Sprintf("the release deprecates %s: %s", field.Path, field.Notice),
				}.withCure("Stop setting it before a later release removes it.", ""))
			}
		}
	}
	return hazards, nil
}

// sets reports whether an object has another value than a field's default.
func sets(object *jsontree.Node, field diff.Deprecation) (found bool) {
	object.Each(field.Path, func(_ objpath.Path, value *jsontree.Node) {
		found = found || !jsontree.Equal(value, field.Default)
	})
	return found
}
