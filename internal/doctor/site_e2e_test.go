//go:build e2e

package doctor_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/crdshift/crdshift/internal/doctor"
	"github.com/crdshift/crdshift/internal/testutil/testcluster"
)

func (s *site) sh(script string) string {
	s.Helper()
	return s.cluster.Run(s, s.expand(script))
}

func (s *site) apply(documents ...string) {
	s.Helper()
	s.write("applied.yaml", "---\n"+strings.Join(documents, "\n---\n"))
	s.sh("kubectl apply --server-side --validate=false -n NS -f DIR/applied.yaml")
}

// change forces a new CRD in, as an upgrade with no migration does.
func (s *site) change(text string) {
	s.Helper()
	s.write("installed.yaml", text)
	s.sh("kubectl apply --server-side --force-conflicts --validate=false -f DIR/installed.yaml")
}

func (s *site) doctor(args string) (report doctor.Report) {
	s.Helper()
	var stderr strings.Builder
	cmd := s.cluster.Shell(s, s.expand("crdshift doctor -o json --stuck-after 0s --observe 0s "+args))
	cmd.Stderr = &stderr
	out, _ := cmd.Output()
	if err := json.Unmarshal(out, &report); err != nil || report.Healthy() != (cmd.ProcessState.ExitCode() == 0) {
		s.Fatalf("doctor %s: exit %d\n%s%s", args, cmd.ProcessState.ExitCode(), out, &stderr)
	}
	return report
}

// finds waits for a finding that mentions all of texts.
func (s *site) finds(args string, code doctor.Code, texts ...string) (found doctor.Finding) {
	s.Helper()
	testcluster.Eventually(s, func() error {
		report := s.doctor(args)
		for _, found = range report.Findings {
			text := printed(doctor.Report{Findings: []doctor.Finding{found}})
			if found.Code == code && !slices.ContainsFunc(texts, func(want string) bool { return !strings.Contains(text, s.expand(want)) }) {
				s.Logf("\n%s", text)
				return nil
			}
		}
		return fmt.Errorf("no %s with %q in:\n%s", code, texts, printed(report))
	})
	return found
}

func (s *site) cure(f doctor.Finding) {
	s.Helper()
	if f.Cure == "" {
		s.Fatalf("%s has no cure", f.Code)
	}
	s.cluster.Run(s, f.Cure)
}

// healthy waits for a report that is empty.
func (s *site) healthy(args string) {
	s.Helper()
	testcluster.Eventually(s, func() error {
		if text := printed(s.doctor(args)); text != "" {
			return fmt.Errorf("doctor %s is not silent:\n%s", args, text)
		}
		return nil
	})
}
