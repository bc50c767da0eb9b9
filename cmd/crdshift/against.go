package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/crdshift/crdshift/internal/test/ownwebhook"
)

// againstFlags name a project's own conversion webhook.
type againstFlags struct{ url, caFile string }

func (f *againstFlags) bind(cmd *cobra.Command, usage string) {
	cmd.Flags().StringVar(&f.url, "against", "", usage)
	cmd.Flags().StringVar(&f.caFile, "webhook-ca", "", "`FILE` with the CA of --against")
}

// webhook returns nil if none is named.
func (f *againstFlags) webhook() (_ *ownwebhook.Webhook, err error) {
	var ca []byte
	switch {
	case f.url == "" && f.caFile != "":
		return nil, errors.New("--webhook-ca needs --against")
	case f.url == "":
		return nil, nil
	case f.caFile != "":
		if ca, err = os.ReadFile(f.caFile); err != nil {
			return nil, fmt.Errorf("--webhook-ca: %w", err)
		}
	}
	return ownwebhook.At(f.url, ca)
}
