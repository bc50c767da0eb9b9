package journal

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/crdshift/crdshift/internal/kube"
	"github.com/crdshift/crdshift/internal/migrate/marks"
	"github.com/crdshift/crdshift/internal/migrate/problem"
)

const (
	// ReportFormat is the format version of Report.
	ReportFormat = 1
	// reportLabel is on a report's Secret, whose type has the same name.
	reportLabel = "crdshift.dev/report"
	reportKey   = "report.json"
)

// Report is what the last command on a CRD had to say. A store keeps one for each CRD, beside the backups.
type Report struct {
	Format int       `json:"format"`
	CRD    string    `json:"crd"`
	UID    types.UID `json:"uid"`
	// Command is "migrate" or "rollback". Run is "" for one that has made no backup.
	Command  string          `json:"command"`
	Run      string          `json:"run,omitempty"`
	Outcome  string          `json:"outcome"`
	Ended    time.Time       `json:"ended"`
	Problems []problem.Group `json:"problems,omitempty"`
	Warnings []problem.Group `json:"warnings,omitempty"`
}

// LastReport returns the latest of some reports that is about a CRD, or nil.
func LastReport(reports []Report, c *apiextensionsv1.CustomResourceDefinition) (last *Report) {
	for i, report := range reports {
		// A run that was to create the CRD knew no UID.
		isAbout := report.CRD == c.Name && cmp.Or(report.UID, c.UID) == c.UID
		if isAbout && (last == nil || report.Ended.After(last.Ended)) {
			last = &reports[i]
		}
	}
	return last
}

// withReport adds one to a list, unless it is damaged or from a newer crdshift.
func withReport(reports []Report, data []byte) []Report {
	var report Report
	if json.Unmarshal(data, &report) != nil || report.Format != ReportFormat {
		return reports
	}
	return append(reports, report)
}

// SaveReport replaces the CRD's. It needs no more permissions than a backup does.
func (s Secrets) SaveReport(ctx context.Context, report Report) error {
	data, err := json.Marshal(report)
	if err != nil {
		return err
	}
	secret := corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: marks.ReportName(report.CRD), Labels: map[string]string{reportLabel: "last"}},
		Type:       reportLabel, Data: map[string][]byte{reportKey: data},
	}
	create := func() error {
		return s.Client.Call(ctx, kube.Request{Method: http.MethodPost, Path: s.path("")}, secret, nil)
	}
	if err := create(); !apierrors.IsAlreadyExists(err) {
		return err
	}
	return errors.Join(s.delete(ctx, secret.Name), create())
}

// Reports returns those of all namespaces, or if this user may not list those, of the store's own.
func (s Secrets) Reports(ctx context.Context) ([]Report, error) {
	reports, err := Secrets{Client: s.Client}.reports(ctx)
	if apierrors.IsForbidden(err) {
		return s.reports(ctx)
	}
	return reports, err
}

func (s Secrets) reports(ctx context.Context) (reports []Report, err error) {
	err = s.Client.List(ctx, kube.Request{Path: s.path(""), Query: url.Values{"labelSelector": {reportLabel}}}, func(page kube.Page) error {
		for _, item := range page.Items {
			var secret corev1.Secret
			_ = json.Unmarshal(item.Bytes(), &secret) // the API server has encoded it
			reports = withReport(reports, secret.Data[reportKey])
		}
		return nil
	})
	return reports, err
}

// SaveReport replaces the file DIR/reports/UID-CRD.json. Clusters may share a directory.
func (d Dir) SaveReport(_ context.Context, report Report) error {
	data, err := json.Marshal(report)
	if err != nil {
		return err
	}
	return d.write("reports", string(report.UID)+"-"+report.CRD[:min(len(report.CRD), 200)]+".json", data, func() error { return nil })
}

// Reports returns all that the directory has.
func (d Dir) Reports(context.Context) (reports []Report, _ error) {
	files, err := os.ReadDir(filepath.Join(string(d), "reports"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, file := range slices.DeleteFunc(files, func(f fs.DirEntry) bool { return filepath.Ext(f.Name()) != ".json" }) {
		data, readErr := os.ReadFile(filepath.Join(string(d), "reports", file.Name()))
		reports, err = withReport(reports, data), errors.Join(err, readErr)
	}
	return reports, err
}
