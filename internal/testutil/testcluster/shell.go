package testcluster

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Shell returns a command that runs script as a user of this cluster would:
// with crdshift on the PATH, and on the full server kubectl and helm too.
func (c *Cluster) Shell(tb testing.TB, script string) *exec.Cmd {
	tb.Helper()
	cmd := exec.CommandContext(tb.Context(), "bash", "-euo", "pipefail", "-c", script)
	path := []string{filepath.Dir(Binary(tb)), os.Getenv("PATH")}
	if c.Full {
		path = []string{path[0], c.BinDir, path[1]}
	}
	cmd.Env = append(os.Environ(),
		"PATH="+strings.Join(path, string(os.PathListSeparator)),
		"KUBECONFIG="+c.Kubeconfig,
		"KUBECACHEDIR="+filepath.Join(c.dir, "kubectl"),
		"HELM_CACHE_HOME="+filepath.Join(c.dir, "helm"),
		"HELM_CONFIG_HOME="+filepath.Join(c.dir, "helm"),
		"HELM_DATA_HOME="+filepath.Join(c.dir, "helm"),
	)
	return cmd
}

// Run runs a script that has to succeed, and returns its standard output, trimmed.
func (c *Cluster) Run(tb testing.TB, script string) string {
	tb.Helper()
	var stderr strings.Builder
	cmd := c.Shell(tb, script)
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		tb.Fatalf("%s\n%v\n%s%s", script, err, stdout, &stderr)
	}
	return strings.TrimSpace(string(stdout))
}
