// Release builds crdshift's container image and its archives.
//
//	go run ./hack/release image [flags]
//	go run ./hack/release dist [flags]
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"
)

// release is what to build, and where to put it.
type release struct {
	platforms []platform
	version   string
	// binary, if set, is packed in place of a new build.
	binary string
	// root is the checkout.
	root, out string
	// repository is the image's name without its tag.
	repository string
	// time is that of every file, so that one commit gives the same bytes each time.
	time time.Time
	log  io.Writer
}

type platform struct{ os, arch string }

func main() {
	if err := run(os.Args[1:], os.Stderr); err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

func run(args []string, log io.Writer) error {
	commands := map[string]func(*release) error{"image": (*release).image, "dist": (*release).dist}
	if len(args) == 0 || commands[args[0]] == nil {
		return errors.New("usage: release image|dist [flags]")
	}
	r := &release{log: log}
	flags := flag.NewFlagSet("release "+args[0], flag.ExitOnError)
	platforms := flags.String("platforms", "linux/amd64,linux/arm64", "`OS/ARCH` pairs, separated by commas")
	flags.StringVar(&r.version, "version", "", "the release's `version` (default: from git describe)")
	flags.StringVar(&r.binary, "binary", "", "pack the binary at this `path`, for its own platform, and build nothing")
	flags.StringVar(&r.out, "out", "dist", "`directory` to write to")
	flags.StringVar(&r.repository, "repository", "crdshift", "the image's `name`, without a tag")
	if err := flags.Parse(args[1:]); err != nil {
		return err
	}
	if flags.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q", flags.Arg(0))
	}
	if err := r.complete(*platforms); err != nil {
		return err
	}
	return commands[args[0]](r)
}

// complete works out what the flags left open.
func (r *release) complete(platforms string) (err error) {
	if r.binary != "" {
		if platforms, err = platformOf(r.binary); err != nil {
			return err
		}
	}
	for text := range strings.SplitSeq(platforms, ",") {
		system, arch, ok := strings.Cut(strings.TrimSpace(text), "/")
		if !ok {
			return fmt.Errorf("the platform %q is not OS/ARCH", text)
		}
		r.platforms = append(r.platforms, platform{system, arch})
	}
	if r.root, err = output("go", "list", "-m", "-f", "{{.Dir}}"); err != nil {
		return fmt.Errorf("run this inside the checkout: %w", err)
	}
	if r.version == "" {
		if r.version, err = output("git", "describe", "--tags", "--always", "--dirty"); err != nil {
			r.version = "devel" // a source archive has no history
		}
	}
	epoch := os.Getenv("SOURCE_DATE_EPOCH")
	if epoch == "" {
		if epoch, err = output("git", "log", "-1", "--format=%ct"); err != nil {
			epoch = "0"
		}
	}
	seconds, err := strconv.ParseInt(epoch, 10, 64)
	if err != nil {
		return fmt.Errorf("SOURCE_DATE_EPOCH: %w", err)
	}
	r.time = time.Unix(seconds, 0).UTC()
	return os.MkdirAll(r.out, 0o755)
}

func output(program string, args ...string) (string, error) {
	out, err := exec.Command(program, args...).Output()
	return strings.TrimSpace(string(out)), err
}
