// Package git reads the repository around the working directory, with the user's own git. It changes nothing there.
package git

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/crdshift/crdshift/internal/doctor/hazard/shell"
)

// ErrNoRepository says that the working directory is in no Git repository.
var ErrNoRepository = errors.New("this directory is in no Git repository")

func run(stdin string, args ...string) (string, error) {
	var stdout, stderr strings.Builder
	cmd := exec.Command("git", args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	cmd.Env = append(os.Environ(), "LC_ALL=C")
	switch err := cmd.Run(); {
	case err == nil:
		return stdout.String(), nil
	case strings.Contains(stderr.String(), "not a git repository"):
		return "", ErrNoRepository
	default:
		return "", fmt.Errorf("git %s: %w", args[0], errors.Join(err, messageOf(stderr.String())))
	}
}

func messageOf(stderr string) error {
	if stderr == "" {
		return nil
	}
	return errors.New(strings.TrimSpace(stderr))
}

// line runs git for one line of output.
func line(args ...string) (string, error) {
	out, err := run("", args...)
	return strings.TrimSuffix(out, "\n"), err
}

// Prefix returns the path from the repository's root to the working directory.
func Prefix() (string, error) { return line("rev-parse", "--show-prefix") }

// commitOf returns "" for a revision that the repository does not have.
func commitOf(ref string) string {
	id, _ := line("rev-parse", "--quiet", "--verify", "--end-of-options", ref+"^{commit}") // its failure is the answer
	return id
}

// isShallow and fetchesNoTags take a failure for no: their callers have run git before.
func isShallow() bool {
	answer, _ := line("rev-parse", "--is-shallow-repository")
	return answer == "true"
}

func fetchesNoTags() bool {
	options, _ := line("config", "--get-regexp", `^remote\..*\.tagopt$`)
	return strings.Contains(options, "--no-tags")
}

// Tags returns the tags that match a pattern, the highest version first. A pre-release is lower than its release.
func Tags(pattern string, filters ...string) ([]string, error) {
	out, err := run("", slices.Concat([]string{"-c", "versionsort.suffix=-", "tag", "--list", "--no-column", "--sort=-version:refname"}, filters, []string{"--", pattern})...)
	return strings.Fields(out), err
}

// LastRelease returns the highest tag that matches a pattern among HEAD and its ancestors. It returns "" only
// where it is certain that nothing has been released: a clone that may lack the tag is an error.
func LastRelease(pattern string) (string, error) {
	all, err := Tags(pattern)
	if err != nil || commitOf("HEAD") == "" {
		return "", err
	}
	merged, err := Tags(pattern, "--merged=HEAD")
	switch {
	case err != nil:
		return "", err
	case len(merged) > 0:
		return merged[0], nil
	case isShallow():
		return "", fmt.Errorf("this clone is shallow, and its history has no tag like %s. Fetch the last release with:\n  git fetch --unshallow --tags", pattern)
	case len(all) > 0:
		return "", fmt.Errorf("no tag like %s is on this branch: name the last release, as in --since %s", pattern, all[0])
	case fetchesNoTags():
		return "", fmt.Errorf("this clone was made with --no-tags, and has no tag like %s. If there is none yet, pass --since HEAD. Else fetch the last release with:\n  git fetch --tags", pattern)
	}
	return "", nil
}

func unknownRevision(ref string) error {
	if isShallow() {
		return fmt.Errorf("this clone is shallow, and does not have %s. If that is a tag, fetch it with:\n  %s", ref, shell.Flags(nil).Command("git", "fetch", "--depth=1", "origin", "tag", ref))
	}
	return fmt.Errorf("the Git repository has no revision %s. If that is a tag, fetch it with:\n  git fetch --tags", ref)
}
