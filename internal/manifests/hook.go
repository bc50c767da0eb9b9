package manifests

import "strings"

// The tools that a Job can be a hook of.
const (
	Helm   = "helm"
	ArgoCD = "argocd"
)

// hookSyntax is how one tool says when an object is created, and when it is deleted.
type hookSyntax struct {
	eventsKey, orderKey, deletionKey string
	pre, post                        string
	beforeCreation, afterSuccess     string
}

var hookSyntaxes = map[string]hookSyntax{
	Helm: {
		eventsKey: "helm.sh/hook", orderKey: "helm.sh/hook-weight", deletionKey: "helm.sh/hook-delete-policy",
		pre: "pre-install,pre-upgrade,pre-rollback", post: "post-install,post-upgrade,post-rollback",
		beforeCreation: "before-hook-creation", afterSuccess: "hook-succeeded",
	},
	ArgoCD: {
		eventsKey: "argocd.argoproj.io/hook", orderKey: "argocd.argoproj.io/sync-wave", deletionKey: "argocd.argoproj.io/hook-delete-policy",
		pre: "PreSync", post: "PostSync",
		beforeCreation: "BeforeHookCreation", afterSuccess: "HookSucceeded",
	},
}

// A Job comes after its account and its files.
const (
	supportOrder = "-20"
	jobOrder     = "-10"
)

// annotations keep a failed Job, for its log, until the next try. They are empty for no tool.
func (h hookSyntax) annotations(order string, events ...string) map[string]string {
	return h.with(order, strings.Join(events, ","), h.beforeCreation+","+h.afterSuccess)
}

// lastingAnnotations are for what has to outlast the Jobs.
func (h hookSyntax) lastingAnnotations() map[string]string {
	return h.with(supportOrder, h.pre, h.beforeCreation)
}

func (h hookSyntax) with(order, events, deletion string) map[string]string {
	if h == (hookSyntax{}) {
		return nil
	}
	return map[string]string{h.eventsKey: events, h.orderKey: order, h.deletionKey: deletion}
}
