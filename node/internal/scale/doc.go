// Package scale holds a simulation of a large cluster's control plane, as a test. scripts/scale runs it at full size.
package scale
