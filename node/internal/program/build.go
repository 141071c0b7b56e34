package program

import (
	"bytes"
	"context"
	"debug/buildinfo"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

// ThisPlatform is this machine's platform. A platform is written GOOS/GOARCH.
const ThisPlatform = runtime.GOOS + "/" + runtime.GOARCH

// Build returns the path of a Go topology's executable for a platform.
// A program that came already built serves only this machine's.
func (p *Program) Build(ctx context.Context, platform string) (string, error) {
	switch {
	case platform == ThisPlatform:
		return p.Executable, nil
	case p.pkg == "":
		return "", fmt.Errorf("%s is built for %s, but a node runs %s; give its package's folder, and gale builds for both",
			p.Executable, ThisPlatform, platform)
	}
	return p.compile(ctx, platform)
}

func (p *Program) compile(ctx context.Context, platform string) (string, error) {
	goos, goarch, _ := strings.Cut(platform, "/")
	folder, err := filepath.Abs(p.pkg)
	if err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(p.scratch, "")
	if err != nil {
		return "", err
	}
	output := filepath.Join(dir, filepath.Base(folder))
	// Without paths and version stamps, the same source has the same hash on every machine.
	cmd := exec.CommandContext(ctx, "go", "build", "-trimpath", "-buildvcs=false", "-o", output, ".")
	cmd.Dir = folder
	cmd.Env = append(cmd.Environ(), "CGO_ENABLED=0", "GOOS="+goos, "GOARCH="+goarch)
	messages, err := cmd.CombinedOutput()
	if errors.Is(err, exec.ErrNotFound) {
		return "", fmt.Errorf("%s is a Go package, and there is no go command to build it; install Go, or give a built program", p.pkg)
	} else if err != nil {
		return "", fmt.Errorf("%s does not build for %s: %w\n%s", p.pkg, platform, err, bytes.TrimSpace(messages))
	}
	if _, err := buildinfo.ReadFile(output); err != nil {
		return "", fmt.Errorf("%s is not a program; a topology is a package main that calls topology.Main", p.pkg)
	}
	return output, nil
}
