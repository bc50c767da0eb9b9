// Package shipping tests the generated manifests under a real kubelet, with Helm, kubectl and Argo CD.
// `make node` and `make gitops` run it.
package shipping
