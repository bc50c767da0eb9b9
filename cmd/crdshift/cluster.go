package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	// As kubectl does, for kubeconfigs with an OIDC auth-provider.
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc"
)

// clusterFlags are kubectl's flags for finding a cluster. With no kubeconfig,
// the pod's service account is used.
type clusterFlags struct {
	kubeconfig string
	overrides  clientcmd.ConfigOverrides
}

func (c *clusterFlags) bind(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&c.kubeconfig, "kubeconfig", "", "kubeconfig `FILE` (default: $KUBECONFIG, ~/.kube/config, then the pod's service account)")
	flags.StringVar(&c.overrides.CurrentContext, "context", "", "`NAME` of the kubeconfig context to use")
	flags.StringVar(&c.overrides.AuthInfo.Impersonate, "as", "", "`USER` to impersonate")
	flags.StringArrayVar(&c.overrides.AuthInfo.ImpersonateGroups, "as-group", nil, "`GROUP` to impersonate; repeatable")
	flags.StringVarP(&c.overrides.Context.Namespace, "namespace", "n", "", "`NAMESPACE` for crdshift's own objects; it filters nothing (default: the context's)")
}

func (c *clusterFlags) loader() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = c.kubeconfig
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &c.overrides)
}

// config returns the cluster's address and credentials, without contacting it.
// It has no client-side rate limit: the API server's own fairness applies.
func (c *clusterFlags) config() (*rest.Config, error) {
	config, err := c.loader().ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no cluster is configured: pass --kubeconfig, set KUBECONFIG, or run in a pod")
	}
	if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	// client-go's in-cluster fallback would drop these without a word.
	if as := c.overrides.AuthInfo; as.Impersonate != "" {
		config.Impersonate = rest.ImpersonationConfig{UserName: as.Impersonate, Groups: as.ImpersonateGroups}
	}
	config.UserAgent = "crdshift"
	config.QPS = -1
	return config, nil
}

// namespace is -n, else the context's or the pod's namespace, else "default".
func (c *clusterFlags) namespace() string {
	if c.overrides.Context.Namespace != "" {
		return c.overrides.Context.Namespace
	}
	// config reports a kubeconfig that cannot be read.
	if namespace, _, err := c.loader().Namespace(); err == nil && namespace != "" {
		return namespace
	}
	return "default"
}

// selection is the flags that make kubectl or crdshift talk to the same cluster.
func (c *clusterFlags) selection() (args []string) {
	if c.kubeconfig != "" {
		args = append(args, "--kubeconfig", c.kubeconfig)
	}
	if c.overrides.CurrentContext != "" {
		args = append(args, "--context", c.overrides.CurrentContext)
	}
	return args
}

// parseNamespacedName reads a flag's NAMESPACE/NAME, or a NAME in the fallback namespace.
func parseNamespacedName(flag, text, fallback string) (types.NamespacedName, error) {
	namespace, name, qualified := strings.Cut(text, "/")
	if !qualified {
		namespace, name = fallback, text
	}
	if len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Subdomain(name)) > 0 {
		return types.NamespacedName{}, fmt.Errorf("%s %q: write NAMESPACE/NAME, in lower case", flag, text)
	}
	return types.NamespacedName{Namespace: namespace, Name: name}, nil
}
