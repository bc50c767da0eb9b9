// Package engine compiles Migration files and runs them on JSON objects. It knows
// no cluster and no schema. The webhook, the migrator, convert and test all use it.
//
// Each action of a step has a file, step_NAME.go, and a line in compile.go.
package engine
