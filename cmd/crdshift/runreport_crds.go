package main

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/crdshift/crdshift/internal/migrate/problem"
	"github.com/crdshift/crdshift/internal/phrase"
	"github.com/crdshift/crdshift/migrations"
)

// printTable writes a row for each CRD, and for several a total. It leaves out a column of zeros.
func printTable(w io.Writer, crds []migrations.CRDReport, words wording) {
	if len(crds) == 0 {
		return
	}
	headings := slices.Concat([]string{"objects"}, words.counts[:], []string{words.deleted})
	totals, names := make([]int, len(headings)), map[string]bool{}
	for _, c := range crds {
		for i, n := range columnsOf(c.Objects) {
			// A rollback of several runs has a row for each, about the same objects.
			if !names[c.Name] || totals[i] == 0 {
				totals[i] += n
			}
		}
		names[c.Name] = true
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	row := func(name, work string, cell func(column int) string) {
		cells := []string{name, work}
		for i, total := range totals {
			if i == 0 || total > 0 {
				cells = append(cells, cell(i))
			}
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	row("CRD", "WORK", func(i int) string { return strings.ToUpper(headings[i]) })
	for _, c := range crds {
		row(c.Name, workOn(c, words), func(i int) string { return strconv.Itoa(columnsOf(c.Objects)[i]) })
	}
	if len(crds) > 1 {
		row("Total", phrase.Count(len(names), "CRD"), func(i int) string { return strconv.Itoa(totals[i]) })
	}
	_ = table.Flush() // the caller has the writer's error
	fmt.Fprintln(w)
}

func columnsOf(c migrations.Counts) []int {
	return []int{c.Total, c.Changed, c.Rewritten, c.Unchanged, c.Failed, c.Emitted, c.Deleted}
}

func workOn(c migrations.CRDReport, words wording) string {
	switch {
	case c.Method == migrations.MethodNone && len(c.From) == 0:
		return "left for its release to create"
	case c.Method == migrations.MethodNone:
		return "up to date"
	case c.Method == migrations.MethodMove:
		return words.move + " " + c.MovesTo
	case c.Method == migrations.MethodCreate:
		return "new, " + words.created
	case slices.Equal(c.From, []string{c.To}):
		return "within " + c.To
	}
	return fmt.Sprintf("from %s to %s", strings.Join(c.From, ", "), c.To)
}

func printDrops(w io.Writer, crds []migrations.CRDReport) {
	for _, c := range crds {
		if len(c.Dropped)+len(c.Hidden) == 0 {
			continue
		}
		fmt.Fprintf(w, "%s:\n", c.Name)
		for _, d := range c.Dropped {
			fmt.Fprintf(w, "  drops %s from %s\n", d.Path, phrase.Count(d.Objects, "object"))
		}
		for _, d := range c.Hidden {
			fmt.Fprintf(w, "  drops %s from %s: the old CRD hid it already, and no step names it\n", d.Path, phrase.Count(d.Objects, "object"))
		}
		fmt.Fprintln(w)
	}
}

// printPhases adds each CRD's sample too.
func printPhases(w io.Writer, crds []migrations.CRDReport) {
	for _, c := range crds {
		if len(c.Phases) == 0 && c.Sample == "" {
			continue
		}
		fmt.Fprintf(w, "%s, in detail:\n", c.Name)
		for i, phase := range c.Phases {
			fmt.Fprintf(w, "  %d. %s\n", i+1, phase)
		}
		if c.Sample != "" {
			fmt.Fprintf(w, "  for example:\n    %s\n", strings.ReplaceAll(strings.TrimSuffix(c.Sample, "\n"), "\n", "\n    "))
		}
		fmt.Fprintln(w)
	}
}

// printEstimate says what a plan's run adds to etcd, and how long it holds others' writes.
func printEstimate(w io.Writer, crds []migrations.CRDReport) {
	const mebibyte = 1 << 20
	var sum migrations.Estimate
	for _, c := range crds {
		if e := c.Estimate; e != nil {
			sum.EtcdBytes, sum.HoldSeconds, sum.Held = sum.EtcdBytes+e.EtcdBytes, max(sum.HoldSeconds, e.HoldSeconds), append(sum.Held, e.Held...)
		}
	}
	if sum.EtcdBytes == 0 {
		return
	}
	fmt.Fprintf(w, "The run adds up to %d MiB to etcd, until that compacts.\n", (sum.EtcdBytes+mebibyte-1)/mebibyte)
	if len(sum.Held) > 0 {
		fmt.Fprintf(w, "For about %s, it refuses others' changes to %s.\n", time.Duration(sum.HoldSeconds)*time.Second, problem.SomeOf(sum.Held))
	}
	fmt.Fprintln(w)
}
