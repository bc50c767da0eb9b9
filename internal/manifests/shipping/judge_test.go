//go:build node

package shipping

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func (p *project) list(group, version, resource, selector string) ([]unstructured.Unstructured, error) {
	list, err := client.Resource(schema.GroupVersionResource{Group: group, Version: version, Resource: resource}).
		Namespace(p.name).List(context.Background(), metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

func (p *project) caches(version string) ([]unstructured.Unstructured, error) {
	return p.list(p.name+".example.com", version, "caches", "")
}

func (p *project) childUIDs() (uids string, count int) {
	children, err := p.list("", "v1", "configmaps", "child")
	if err != nil {
		p.Fatal(err)
	}
	for _, child := range children {
		uids += string(child.GetUID())
	}
	return uids, len(children)
}

// awaitChildren follows the creation of the Caches.
func (p *project) awaitChildren() {
	p.eventually(func() error {
		var count int
		if p.children, count = p.childUIDs(); count < cacheCount {
			return fmt.Errorf("the operator has made %d children", count)
		}
		return nil
	})
	p.watchValues() // a manifest from Git would put a lost value back
}

// wantValues checks that each Cache has its value, in one of some releases' shapes, and its first child.
func (p *project) wantValues(version string, shapes ...release) {
	p.Helper()
	caches, err := p.caches(version)
	if err != nil || len(caches) != cacheCount {
		p.Fatalf("%d Caches at %s: %v", len(caches), version, err)
	}
	for i, cache := range caches {
		spec, isRight := fmt.Sprint(cache.Object["spec"]), false
		for _, r := range shapes {
			isRight = isRight || spec == fmt.Sprintf("map[%s:%d]", r.field, i+1)
		}
		if !isRight {
			p.Fatalf("%s has the spec %s at %s", cache.GetName(), spec, version)
		}
	}
	if uids, _ := p.childUIDs(); uids != p.children {
		p.Fatal("the garbage collector has deleted a child")
	}
}

// wantRunning checks that a release is whole: its operator writes, the objects have its shape, and no run is left.
func (p *project) wantRunning(r release) {
	p.Helper()
	p.wantValues(r.version, r) // before any manifest could put a value back
	p.eventually(func() error {
		images, err := p.try("kubectl get -n $NS pods -l app=operator -o jsonpath={..spec.containers[0].image}")
		if err != nil || images != "node.invalid/operator:"+r.tag {
			return fmt.Errorf("the operator's pods are %q", images)
		}
		return nil
	})
	since := time.Now().UnixMilli()
	p.eventually(func() error {
		caches, err := p.caches(r.version)
		for _, cache := range caches {
			if seen, _, _ := unstructured.NestedInt64(cache.Object, "status", "seen"); seen > since {
				return nil
			}
		}
		return errors.Join(errors.New("the operator writes no status"), err)
	})
	p.wantValues(r.version, r)
	p.sh("crdshift status $CRD")
	if stored := p.sh("kubectl get crd $CRD -o jsonpath={.status.storedVersions[*]}"); stored != r.version {
		p.Fatalf("the stored versions are %s", stored)
	}
	owners := p.sh("kubectl get -n $NS configmaps -l child -o jsonpath={..ownerReferences[*].apiVersion}")
	if p.change == dropped && strings.Count(owners, "/"+r.version) != cacheCount {
		p.Fatalf("the owner references name %s", owners)
	}
}

// wantListable checks a release that has failed half way. Each version that is served has every value.
func (p *project) wantListable() {
	p.Helper()
	for version := range strings.FieldsSeq(p.sh("kubectl get crd $CRD -o jsonpath={.spec.versions[?\\(@.served\\)].name}")) {
		p.wantValues(version, p.old, p.new)
	}
}

// readOldVersion fails the test for any list at v1 that fails from now on.
func (p *project) readOldVersion() {
	var reading sync.WaitGroup
	p.Cleanup(reading.Wait)
	reading.Go(func() {
		reads := 0
		for ; p.Context().Err() == nil; time.Sleep(250 * time.Millisecond) {
			if caches, err := p.caches("v1"); err != nil || len(caches) != cacheCount {
				p.Errorf("after %d reads at v1, one has %d Caches: %v", reads, len(caches), err)
				return
			}
			reads++
		}
		p.Logf("%d reads at v1", reads)
	})
}

// watchValues fails the test if etcd ever holds a Cache with no value, in either shape.
func (p *project) watchValues() {
	prefix := fmt.Sprintf("/registry/%s.example.com/caches/", p.name)
	watch := exec.CommandContext(p.Context(), "etcdctl", "watch", "--prefix", prefix)
	var events bytes.Buffer
	watch.Stdout = &events
	if err := watch.Start(); err != nil {
		p.Fatal(err)
	}
	p.Cleanup(func() {
		_ = watch.Wait() // the context kills it
		writes := 0
		for line := range strings.Lines(events.String()) {
			var cache struct{ Spec map[string]int }
			if line == "DELETE\n" {
				p.Error("a Cache was deleted")
			}
			if json.Unmarshal([]byte(line), &cache) != nil {
				continue
			}
			if writes++; len(cache.Spec) == 0 {
				p.Errorf("etcd has held a Cache with no value: %.2000s", line)
				return
			}
		}
		if writes == 0 {
			p.Error("the watch has seen no write")
		}
	})
}
