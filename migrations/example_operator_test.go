package migrations_test

import (
	"context"
	"log"
	"os"

	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"github.com/crdshift/crdshift/conversion"
	"github.com/crdshift/crdshift/migrations"
)

// migrateAsLeader has a manager migrate once it has won its leader election, and only then set its controllers up.
// By then the earlier release's pod, which would erase the new fields, has stopped its own.
func migrateAsLeader(mgr manager.Manager, options migrations.Options, setUpControllers func(manager.Manager) error) error {
	options.Stop, options.WaitForLock = []string{"none"}, true
	return mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		if _, err := migrations.Migrate(ctx, mgr.GetConfig(), options); err != nil {
			return err
		}
		return setUpControllers(mgr)
	}))
}

func ExampleMigrate_inAnOperator() {
	files := os.DirFS("release") // an operator would use go:embed
	converter, err := conversion.Load(files)
	if err != nil {
		log.Fatal(err)
	}
	crds, err := conversion.LoadCRDs(files)
	if err != nil {
		log.Fatal(err)
	}
	mgr, err := manager.New(config.GetConfigOrDie(), manager.Options{LeaderElection: true, LeaderElectionID: "widget-operator"})
	if err != nil {
		log.Fatal(err)
	}
	options := migrations.Options{CRDs: crds, Converter: converter, Namespace: "widget-system"}
	if err := migrateAsLeader(mgr, options, func(manager.Manager) error { return nil }); err != nil {
		log.Fatal(err)
	}
	log.Fatal(mgr.Start(signals.SetupSignalHandler()))
}
