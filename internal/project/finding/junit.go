package finding

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"path/filepath"
	"strings"
)

type testSuite struct {
	Name     string     `xml:"name,attr"`
	Tests    int        `xml:"tests,attr"`
	Failures int        `xml:"failures,attr"`
	Cases    []testCase `xml:"testcase"`
}

type testCase struct {
	Class   string   `xml:"classname,attr"`
	Name    string   `xml:"name,attr"`
	File    string   `xml:"file,attr,omitempty"`
	Line    int      `xml:"line,attr,omitempty"`
	Failure *failure `xml:"failure"`
	Output  string   `xml:"system-out,omitempty"`
}

type failure struct {
	Type    string `xml:"type,attr"`
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// WriteJUnit writes a test case for each finding. With no error it adds one that passes, since CI systems refuse a report with no test.
func WriteJUnit(w io.Writer, command string, findings []Finding) error {
	suite := testSuite{Name: command, Failures: Count(findings, Error)}
	if suite.Failures == 0 {
		suite.Cases = []testCase{{Class: command, Name: command}}
	}
	for _, f := range findings {
		summary, _, _ := strings.Cut(f.Message, "\n")
		c := testCase{Class: cmp.Or(f.Subject, f.File, command), Name: f.Code + ": " + summary, File: filepath.ToSlash(f.File), Line: f.Line}
		if f.Severity == Error {
			c.Failure = &failure{Type: f.Code, Message: summary, Text: f.String()}
		} else {
			c.Output = f.String()
		}
		suite.Cases = append(suite.Cases, c)
	}
	suite.Tests = len(suite.Cases)
	text, err := xml.MarshalIndent(struct {
		XMLName xml.Name  `xml:"testsuites"`
		Suite   testSuite `xml:"testsuite"`
	}{Suite: suite}, "", "  ")
	if err == nil {
		_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, text)
	}
	return err
}
