// Package simulation holds only a test: seeded random histories of a small cluster, played against the pure decisions.
package simulation
