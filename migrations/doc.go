// Package migrations upgrades CRDs together with their stored objects.
//
// [Plan] says what would happen, [Migrate] does it, and [Rollback] undoes it. They
// are what the commands of the same names run, for an operator that migrates its
// own objects when it starts. docs/upgrading.md says what they promise.
package migrations
