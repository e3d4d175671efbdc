package main

import (
	"cmp"
	"fmt"
	"log"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// usage is what a process and its children took.
type usage struct {
	wall, cpu time.Duration
	peak      int64 // the process's resident bytes, if it lived long enough to be sampled
	output    string
}

func (u usage) plus(other usage) usage {
	return usage{wall: u.wall + other.wall, cpu: u.cpu + other.cpu}
}

// measure runs a command, which must succeed.
func measure(cmd *exec.Cmd) usage {
	var output strings.Builder
	cmd.Stdout, cmd.Stderr = &output, &output
	start := time.Now()
	if err := cmd.Start(); err != nil {
		log.Panic(err)
	}
	done, peak := make(chan struct{}), make(chan int64)
	go func() { peak <- samplePeak(cmd.Process.Pid, done) }()
	err := cmd.Wait()
	wall := time.Since(start)
	if close(done); err != nil {
		log.Panicf("%v: %v\n%s", cmd, err, &output)
	}
	return usage{wall, cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime(), <-peak, output.String()}
}

// samplePeak reads the kernel's high-water mark. That of getrusage would include this process's, from before the exec.
func samplePeak(pid int, done <-chan struct{}) (peak int64) {
	for {
		select {
		case <-done:
			return peak
		case <-time.After(100 * time.Millisecond):
		}
		status, _ := os.ReadFile(fmt.Sprint("/proc/", pid, "/status")) // the process may just have ended
		var kilobytes int64
		if _, after, found := strings.Cut(string(status), "VmHWM:"); found {
			_, _ = fmt.Sscan(after, &kilobytes)
		}
		peak = max(peak, 1024*kilobytes)
	}
}

func quickest(all []usage) usage {
	return slices.MinFunc(all, func(a, b usage) int { return cmp.Compare(a.wall, b.wall) })
}

func best(rounds int, run func() usage) usage {
	all := make([]usage, rounds)
	for i := range all {
		all[i] = run()
	}
	return quickest(all)
}
