package migrations_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/crdshift/crdshift/conversion"
	"github.com/crdshift/crdshift/internal/testcluster"
	"github.com/crdshift/crdshift/migrations"
)

// An operator calls this when it starts, before it starts its manager.
func ExampleMigrate() {
	// It would use ctrl.GetConfigOrDie, and files from go:embed.
	cluster, err := testcluster.StartEmbedded()
	if err != nil {
		log.Fatal(err)
	}
	defer cluster.Stop()
	files := os.DirFS("../testdata/within-version")
	backups, _ := os.MkdirTemp("", "backups")
	defer func() { _ = os.RemoveAll(backups) }()

	converter, err := conversion.Load(files)
	if err != nil {
		log.Panic(err)
	}
	crds, err := conversion.LoadCRDs(files)
	if err != nil {
		log.Panic(err)
	}
	report, err := migrations.Migrate(context.Background(), cluster.Config, migrations.Options{
		CRDs: crds, Converter: converter, BackupDir: backups,
	})
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(report.Outcome, report.CRDs[0].Name)
	// Output: migrated widgets.example.com
}
