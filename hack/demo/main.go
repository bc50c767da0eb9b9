// Demo breaks an operator's upgrade on the embedded API server, and fixes it with
// the real crdshift program, which CRDSHIFT_BIN names. `make demo` runs it.
// With -tutorial it only sets up the cluster and the files of docs/tutorial.md.
package main

import (
	"context"
	"embed"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/crdshift/crdshift/internal/testutil/testcluster"
)

//go:embed files tutorial
var files embed.FS

func main() {
	stay := flag.Bool("stay", false, "keep the server up afterwards, to try other commands")
	objects := flag.Int("objects", 300, "how many objects to create")
	tutorial := flag.Bool("tutorial", false, "only start the cluster of docs/tutorial.md, and keep it up")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var err error
	switch binary := os.Getenv("CRDSHIFT_BIN"); {
	case binary == "":
		err = errors.New("CRDSHIFT_BIN is not set: run make demo")
	case *tutorial:
		err = hostTutorial(ctx, os.Stdout, binary)
	default:
		err = run(ctx, os.Stdout, binary, max(1, *objects), *stay)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer, binary string, objects int, stay bool) error {
	cluster, err := testcluster.StartEmbedded()
	if err != nil {
		return err
	}
	defer cluster.Stop()
	dir, err := unpack("files")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	crdshift := func(line string) error {
		fmt.Fprintf(out, "\n$ crdshift %s\n", line)
		cmd := exec.CommandContext(ctx, binary, strings.Fields(line)...)
		cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, append(os.Environ(), "KUBECONFIG="+cluster.Kubeconfig), out, out
		return cmd.Run()
	}

	fmt.Fprintf(out, "1. A real API server, with the old release's CRD and %d objects.\n", objects)
	op, err := installOldRelease(ctx, cluster.Config, filepath.Join(dir, "old-crd.yaml"), objects)
	if err != nil {
		return err
	}
	fmt.Fprintln(out, "\n2. The new operator has no connector, and its status update leaves that out:")
	if err = op.updateStatus(ctx); !apierrors.IsInvalid(err) {
		return errors.Join(errors.New("the update should have been refused"), err)
	}
	fmt.Fprintf(out, "\n   %v\n", err)

	migration, err := files.ReadFile("files/migration.yaml")
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "\n3. One Migration file says what changed.\n\n$ cat migration.yaml\n%s", migration)
	// This server has no Secrets, which is where the backup would go.
	const flags = " -m migration.yaml --crd new-crd.yaml --backup-dir backups"
	for _, command := range []string{"plan", "migrate"} {
		if err := crdshift(command + flags); err != nil {
			return err
		}
	}

	fmt.Fprintln(out, "\n4. The same status update:")
	if err := op.updateStatus(ctx); err != nil {
		return err
	}
	fmt.Fprintln(out, "\n   accepted")
	if !stay {
		fmt.Fprintln(out, "\nTo try the other commands on this server: make demo ARGS=-stay\nTo write a Migration yourself: docs/tutorial.md")
		return nil
	}
	fmt.Fprintf(out, joinServer+tryNext, cluster.Kubeconfig, filepath.Dir(binary), dir)
	<-ctx.Done()
	return nil
}

const joinServer = `
The server stays up until Ctrl-C. In another terminal:

  export KUBECONFIG=%q PATH=%q:"$PATH"; cd %q
`

const tryNext = `  crdshift rollback streams.demo.crdshift.dev --backup-dir backups
  crdshift doctor --crd new-crd.yaml
  crdshift diff old-crd.yaml new-crd.yaml --scaffold
  crdshift test -m migration.yaml --old-crd old-crd.yaml --crd new-crd.yaml
  crdshift convert -m migration.yaml --diff stream.yaml
`

// unpack copies the files of one embedded directory to a new one.
func unpack(name string) (string, error) {
	dir, err := os.MkdirTemp("", "crdshift-demo-")
	if err != nil {
		return "", err
	}
	contents, err := fs.Sub(files, name)
	if err != nil {
		return "", err
	}
	return dir, os.CopyFS(dir, contents)
}
