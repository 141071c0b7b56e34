// Package integration tests the built binary: real `gale server` processes on loopback, each with its own folder and ports.
// `go test -short` leaves these tests out.
package integration
