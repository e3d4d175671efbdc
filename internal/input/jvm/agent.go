package jvm

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/stubcheck/stubcheck/internal/system/atomicfile"
)

var (
	//go:embed agent/agent.c
	agentMain string
	//go:embed agent/foreign.c
	agentForeign string

	agentSource = agentMain + agentForeign
)

// buildAgent returns the agent's library, built against the headers in include.
// The user's cache only saves time: one that cannot be read or written is passed over.
func buildAgent(ctx context.Context, on platform, include string) ([]byte, error) {
	compiler, err := on.compiler()
	if err != nil {
		return nil, err
	}
	name, err := agentName(compiler, include)
	if err != nil {
		return nil, err
	}
	cache, noCache := os.UserCacheDir()
	cached := filepath.Join(cache, "stubcheck", name)
	if noCache == nil {
		if library, err := os.ReadFile(cached); err == nil {
			return library, nil
		}
	}
	library, err := compileAgent(ctx, compiler, include)
	if err != nil {
		return nil, fmt.Errorf("cannot build the JVM agent: %w", on.namePackage(err))
	}
	if noCache == nil {
		_ = keep(ctx, cached, library)
	}
	return library, nil
}

// agentName stands for all that the built agent depends on.
func agentName(compiler []string, include string) (string, error) {
	key := sha256.New()
	key.Write([]byte(agentSource))
	for _, header := range []string{"jvmti.h", "jni.h", "linux/jni_md.h"} {
		text, err := os.ReadFile(filepath.Join(include, header))
		if err != nil {
			return "", fmt.Errorf("no JDK headers (%w); a JRE is not enough: install a full JDK, or name one with --java-home", err)
		}
		key.Write(text)
	}
	program, err := exec.LookPath(compiler[0])
	if err != nil {
		return "", fmt.Errorf("no C compiler (%w); install gcc or clang, or set CC", err)
	}
	file, err := os.Stat(program)
	if err != nil {
		return "", err
	}
	fmt.Fprintf(key, "%q %q %d %d", program, compiler, file.Size(), file.ModTime().UnixNano())
	return fmt.Sprintf("agent-%x.so", key.Sum(nil)[:12]), nil
}

func compileAgent(ctx context.Context, compiler []string, include string) ([]byte, error) {
	scratch, err := os.MkdirTemp("", "stubcheck-agent-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)

	built := filepath.Join(scratch, "agent.so")
	cmd := exec.Command(compiler[0], append(compiler[1:], "-std=gnu11", "-O1", "-shared", "-fPIC",
		"-I", include, "-I", filepath.Join(include, "linux"), "-o", built, "-x", "c", "-", "-ldl")...)
	cmd.Stdin = strings.NewReader(agentSource)
	cmd.Env = append(os.Environ(), "TMPDIR="+scratch)
	if _, err := supervise(ctx, cmd.Path, cmd, DefaultTimeLimit, awaitExit); err != nil {
		return nil, err
	}
	return os.ReadFile(built)
}

// keep lets concurrent runs see all of the file or none.
func keep(ctx context.Context, path string, library []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := atomicfile.Create(ctx, path)
	if err != nil {
		return err
	}
	defer file.Discard()
	if _, err := file.Write(library); err != nil {
		return err
	}
	return file.Commit()
}
