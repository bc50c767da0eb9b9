package migrations_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"sigs.k8s.io/controller-runtime/pkg/client/config"

	"github.com/crdshift/crdshift/conversion"
	"github.com/crdshift/crdshift/migrations"
)

// A program of its own, such as a Job, calls this.
func ExampleMigrate() {
	files := os.DirFS("release") // an operator would use go:embed
	converter, err := conversion.Load(files)
	if err != nil {
		log.Fatal(err)
	}
	crds, err := conversion.LoadCRDs(files)
	if err != nil {
		log.Fatal(err)
	}
	report, err := migrations.Migrate(context.Background(), config.GetConfigOrDie(), migrations.Options{
		CRDs: crds, Converter: converter, Namespace: "widget-system", WaitForLock: true,
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, c := range report.CRDs {
		if c.Method != migrations.MethodNone {
			fmt.Println(c.Name, "had", c.Objects.Changed, "objects changed")
		}
	}
}

func ExampleRollback() {
	report, err := migrations.Rollback(context.Background(), config.GetConfigOrDie(), "widgets.example.com", migrations.Options{Namespace: "widget-system"})
	if locked, ok := errors.AsType[*migrations.LockedError](err); ok {
		log.Fatalf("try again once %s has ended", locked.Holder)
	}
	if report == nil {
		log.Fatal(err)
	}
	for _, p := range report.Problems {
		if p.Code == migrations.CodeEditedSince {
			fmt.Println("edited since the upgrade:", p.Objects)
		}
	}
}
