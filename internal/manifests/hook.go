package manifests

// hookAnnotations keep a failed Job, for its log, until the next try.
func hookAnnotations(hook, order string) map[string]string {
	switch hook {
	case Helm:
		return map[string]string{
			"helm.sh/hook":               "pre-install,pre-upgrade,pre-rollback",
			"helm.sh/hook-weight":        order,
			"helm.sh/hook-delete-policy": "before-hook-creation,hook-succeeded",
		}
	case ArgoCD:
		return map[string]string{
			"argocd.argoproj.io/hook":               "PreSync",
			"argocd.argoproj.io/sync-wave":          order,
			"argocd.argoproj.io/hook-delete-policy": "BeforeHookCreation,HookSucceeded",
		}
	}
	return nil
}

// lastingHookAnnotations are for what has to outlast the Job.
func lastingHookAnnotations(hook, order string) map[string]string {
	annotations := hookAnnotations(hook, order)
	switch hook {
	case Helm:
		annotations["helm.sh/hook-delete-policy"] = "before-hook-creation"
	case ArgoCD:
		annotations["argocd.argoproj.io/hook-delete-policy"] = "BeforeHookCreation"
	}
	return annotations
}
