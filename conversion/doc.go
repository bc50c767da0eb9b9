// Package conversion loads Migration files into a Converter, for a program that
// keeps the conversion webhook or the migrator inside its own operator.
//
// Package webhook serves a Converter, package conversiontest tests one, and
// package migrations applies one to a cluster.
package conversion
