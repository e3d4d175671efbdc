package jvm

import (
	"cmp"
	"context"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

//go:embed agent/agent.c
var agentSource string

// buildAgent returns the path of the agent that is built against the headers in include.
func buildAgent(ctx context.Context, include string) (string, error) {
	key := sha256.New()
	key.Write([]byte(agentSource))
	for _, header := range []string{"jvmti.h", "jni.h", "linux/jni_md.h"} {
		text, err := os.ReadFile(filepath.Join(include, header))
		if err != nil {
			return "", fmt.Errorf("no JDK headers (%w); a JRE is not enough: install a full JDK, or name one with --java-home", err)
		}
		key.Write(text)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("no cache directory for the JVM agent: %w", err)
	}
	agent := filepath.Join(cache, "stubcheck", fmt.Sprintf("agent-%x.so", key.Sum(nil)[:12]))
	if _, err := os.Stat(agent); err == nil {
		return agent, nil
	}
	if err := compileAgent(ctx, include, agent); err != nil {
		return "", fmt.Errorf("cannot build the JVM agent: %w", err)
	}
	return agent, nil
}

// compileAgent renames a finished file into place, so that concurrent runs see all of it or none.
func compileAgent(ctx context.Context, include, agent string) error {
	compiler := strings.Fields(cmp.Or(strings.TrimSpace(os.Getenv("CC")), "cc"))
	if _, err := exec.LookPath(compiler[0]); err != nil {
		return fmt.Errorf("no C compiler (%w); install gcc or clang, or set CC", err)
	}
	if err := os.MkdirAll(filepath.Dir(agent), 0o700); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp(filepath.Dir(agent), "build-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)

	built := filepath.Join(scratch, "agent.so")
	cmd := exec.Command(compiler[0], append(compiler[1:], "-std=gnu11", "-O1", "-shared", "-fPIC",
		"-I", include, "-I", filepath.Join(include, "linux"), "-o", built, "-x", "c", "-", "-ldl")...)
	cmd.Stdin = strings.NewReader(agentSource)
	cmd.Env = append(os.Environ(), "TMPDIR="+scratch)
	if err := supervise(ctx, cmd, DefaultTimeLimit, func(context.Context) error { return nil }); err != nil {
		return err
	}
	return os.Rename(built, agent)
}
