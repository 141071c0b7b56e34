// Package api uses each Go name that the released docs show, and expects what the release gave.
package api
