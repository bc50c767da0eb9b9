// Package webhook serves Migrations as the API server's conversion webhook,
// for an operator that keeps the webhook in its own process. `crdshift serve`
// is the same handler as a program.
//
// The handler answers ConversionReview v1 and v1beta1. It reads nothing from
// the cluster, so it works before any cache has synced. Its metrics are in
// controller-runtime's registry, and its log never holds an object's contents.
package webhook
