package jvm

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"time"
)

func checkPlatform() error {
	if runtime.GOOS != "linux" {
		return fmt.Errorf("capturing JNI wrappers works only on Linux, and this is %s; wrappers saved there can be checked here", runtime.GOOS)
	}
	return nil
}

type jdk struct {
	java    string // the launcher
	include string // the directory of jvmti.h
}

func findJDK(ctx context.Context, home string, limit time.Duration) (jdk, error) {
	java, err := findJava(home)
	if err != nil {
		return jdk{}, err
	}
	// Distributions link to the launcher from outside its JDK.
	launcher, err := filepath.EvalSymlinks(java)
	if err != nil {
		return jdk{}, err
	}
	home = filepath.Dir(filepath.Dir(launcher))
	if isJavaHome(home) {
		return jdk{launcher, includeOf(home)}, nil
	}
	// A version manager's shim picks a JDK by rules of its own, which may include the name that it is run by.
	home, err = askForHome(ctx, java, limit)
	return jdk{java, includeOf(home)}, err
}

func isJavaHome(home string) bool {
	return slices.ContainsFunc([]string{filepath.Join(includeOf(home), "jvmti.h"), filepath.Join(home, "release")}, func(path string) bool {
		_, err := os.Stat(path)
		return err == nil
	})
}

func includeOf(home string) string {
	if filepath.Base(home) == "jre" { // JDK 8 has a second launcher in there
		home = filepath.Dir(home)
	}
	return filepath.Join(home, "include")
}

func askForHome(ctx context.Context, java string, limit time.Duration) (string, error) {
	output, err := supervise(ctx, java, exec.Command(java, "-XshowSettings:properties", "-version"), limit, awaitExit)
	if err != nil {
		return "", err
	}
	match := regexp.MustCompile(`(?m)^ +java\.home = (.+)$`).FindSubmatch(output)
	if match == nil {
		return "", fmt.Errorf("no JDK headers: %s is not in a JDK, and does not say which one it runs; name one with --java-home", java)
	}
	return string(match[1]), nil
}

func findJava(home string) (string, error) {
	source := "the Java home"
	if home == "" {
		source, home = "JAVA_HOME", os.Getenv("JAVA_HOME")
	}
	if home == "" {
		java, err := exec.LookPath("java")
		if err != nil {
			return "", errors.New("no JVM: JAVA_HOME is not set and there is no java on PATH; install a JDK, or name one with --java-home")
		}
		return java, nil
	}
	java, err := filepath.Abs(filepath.Join(home, "bin", "java"))
	if err == nil {
		_, err = exec.LookPath(java)
	}
	if err != nil {
		return "", fmt.Errorf("no JVM: %s, %q, has no bin/java that can be run", source, home)
	}
	return java, nil
}
