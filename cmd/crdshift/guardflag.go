package main

import (
	"errors"
	"strconv"

	"github.com/spf13/cobra"
)

const stopUsage = "scale the operator `[NAMESPACE/]deployment/NAME` to zero first; repeatable. auto stops those that are found, and none says that they are safe"

// guardFlag is --guard, which sets one of three options, or by default none.
type guardFlag struct{ required, ifPossible, off *bool }

func (f guardFlag) bind(cmd *cobra.Command) {
	cmd.Flags().VarPF(f, "guard", "", "the admission policy that protects the migrated values afterwards: true insists on it, false removes it, "+
		"and auto leaves one also with no Migration (default: one after a run with a Migration, where that is possible)").NoOptDefVal = "true"
}

func (f guardFlag) Set(text string) error {
	isOn, err := strconv.ParseBool(text)
	if err != nil && text != "auto" {
		return errors.New("write true, false or auto")
	}
	*f.required, *f.off, *f.ifPossible = isOn, !isOn && err == nil, err != nil
	return nil
}

func (guardFlag) String() string { return "" }
func (guardFlag) Type() string   { return "MODE" }
