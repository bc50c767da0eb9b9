package main

import (
	"bytes"
	"debug/buildinfo"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"strings"
)

// build returns a static binary for a platform, or the one that -binary named.
func (r *release) build(p platform) ([]byte, error) {
	path := r.binary
	if path == "" {
		dir, err := os.MkdirTemp("", "crdshift-release-")
		if err != nil {
			return nil, err
		}
		defer os.RemoveAll(dir)
		path = filepath.Join(dir, "crdshift")
		fmt.Fprintf(r.log, "building %s/%s\n", p.os, p.arch)
		cmd := exec.Command("go", "build", "-trimpath", "-ldflags=-s -w -X main.version="+r.version, "-o", path, "./cmd/crdshift")
		cmd.Dir, cmd.Stderr = r.root, r.log
		cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+p.os, "GOARCH="+p.arch)
		if err := cmd.Run(); err != nil {
			return nil, fmt.Errorf("building %s/%s: %w", p.os, p.arch, err)
		}
	}
	binary, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	info, err := buildinfo.Read(bytes.NewReader(binary))
	if err != nil {
		return nil, err
	}
	return binary, checkModules(info.Deps)
}

// checkModules refuses a binary that has the tests' embedded API server in it.
func checkModules(modules []*debug.Module) error {
	for _, module := range modules {
		if strings.HasPrefix(module.Path, "go.etcd.io/") {
			return fmt.Errorf("the binary links %s: only tests and the demo may import internal/testutil/testcluster", module.Path)
		}
	}
	return nil
}

func platformOf(path string) (string, error) {
	info, err := buildinfo.ReadFile(path)
	if err != nil {
		return "", err
	}
	settings := map[string]string{}
	for _, setting := range info.Settings {
		settings[setting.Key] = setting.Value
	}
	return settings["GOOS"] + "/" + settings["GOARCH"], nil
}
