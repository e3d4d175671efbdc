// Bench measures a stubcheck binary beside the engine's limit, beside gcc and beside itself. `make bench` runs it.
package main

import (
	_ "embed"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/stubcheck/stubcheck/emu"
	"github.com/stubcheck/stubcheck/internal/sweep"
	"github.com/stubcheck/stubcheck/signature"
)

//go:embed bare/loop.c
var bareLoop string

var (
	binaryPath = flag.String("stubcheck", "bin/stubcheck", "the binary to measure")
	count      = flag.Int("signatures", 20_000, "how many signatures of 8 random parameters to compare on")
	many       = flag.Int("many", 1_000_000, "how many to scale to, from a tenth as many; 0 leaves that out")
	jdks       = flag.String("jdks", "", "a list of JDK homes on which to measure `stubcheck jvm`")
)

const (
	rounds       = 3
	singleRounds = 21
	jvmCount     = 1000
	perCFile     = 200 // gcc is slower a signature on much smaller and much larger files
)

type bench struct {
	dir   string
	table *tabwriter.Writer
}

func main() {
	flag.Parse()
	log.SetFlags(0)
	dir, err := os.MkdirTemp("", "stubcheck-bench")
	if err != nil {
		log.Fatal(err)
	}
	b := bench{dir, tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)}
	defer os.RemoveAll(dir)
	defer b.table.Flush()

	fmt.Fprintf(b.table, "Unicorn %s\tstubcheck\tthe other\tratio\tgoal\n", emu.EngineVersion())
	signatures := randomSignatures(*count)
	list := b.list(signatures)
	one, two, bare := b.compareEngines(list, signatures)
	gcc := b.gcc(signatures)
	b.row("CPU a signature, beside the bare loop", one.cpu/time.Duration(*count), bare.cpu/time.Duration(*count), "%.2fx its time", false, "at most 2x")
	b.row("CPU a signature, beside gcc -O0", one.cpu/time.Duration(*count), gcc.cpu/time.Duration(*count), "%.1fx less", true, "at least 8x")
	b.row("--jobs 2 beside --jobs 1", two.wall, one.wall, "%.2fx faster", true, "at least 1.7x")
	b.bridges(signatures, gcc.cpu/time.Duration(*count))
	b.single(signatures[:1])
	if *many > 0 {
		b.scale()
	}
	for _, home := range filepath.SplitList(*jdks) {
		list := b.list(signatures[:jvmCount])
		jvm := best(rounds, func() usage { return measure(b.stubcheck("jvm", list, "--java-home", home, "--jobs", "1")) })
		b.row("CPU a signature of jvm on "+filepath.Base(home)+", beside gcc", jvm.cpu/jvmCount, gcc.cpu/time.Duration(*count), "%.2fx less", true, "over 1x")
	}
}

func (b *bench) row(what string, ours, other time.Duration, format string, inverse bool, goal string) {
	ratio := float64(ours) / float64(other)
	if inverse {
		ratio = 1 / ratio
	}
	round := func(d time.Duration) time.Duration {
		return d.Round(max(time.Microsecond, time.Millisecond*min(d/time.Second, 1)))
	}
	fmt.Fprintf(b.table, "%s\t%v\t%v\t%s\t%s\n", what, round(ours), round(other), fmt.Sprintf(format, ratio), goal)
}

func randomSignatures(count int) []signature.Signature {
	rng, all := rand.New(rand.NewPCG(1, 2)), make([]signature.Signature, count)
	for i := range all {
		all[i] = sweep.Random(rng, 8)
	}
	return all
}

func (b *bench) write(name, content string) string {
	path := filepath.Join(b.dir, name)
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		log.Panic(err)
	}
	return path
}

func (b *bench) list(signatures []signature.Signature) string {
	var lines strings.Builder
	for _, sig := range signatures {
		lines.WriteString(sig.String() + "\n")
	}
	return b.write(fmt.Sprint(len(signatures), ".txt"), lines.String())
}

func (b *bench) stubcheck(args ...string) *exec.Cmd { return exec.Command(*binaryPath, args...) }

// compareEngines takes turns among the three, so that a busy moment does not favour one.
func (b *bench) compareEngines(list string, signatures []signature.Signature) (one, two, bare usage) {
	script, loop := filepath.Join(b.dir, "script"), filepath.Join(b.dir, "loop")
	runs, err := writeScript(script, signatures)
	if err != nil {
		log.Panic(err)
	}
	measure(exec.Command("sh", "-c", `cc -O2 -o "$0" "$1" $(pkg-config --cflags --libs unicorn)`, loop, b.write("loop.c", bareLoop)))
	var ones, twos, bares []usage
	for range rounds {
		ones = append(ones, measure(b.stubcheck("run", list, "--jobs", "1")))
		twos = append(twos, measure(b.stubcheck("run", list, "--jobs", "2")))
		bares = append(bares, measure(exec.Command("sh", "-c", `exec "$0" < "$1"`, loop, script)))
		if made := strings.TrimSpace(bares[len(bares)-1].output); made != strconv.Itoa(runs) {
			log.Panicf("the bare loop made %s runs of %d", made, runs)
		}
	}
	return quickest(ones), quickest(twos), quickest(bares)
}

// gcc generates, compiles and runs a C test of the signatures.
func (b *bench) gcc(signatures []signature.Signature) (total usage) {
	program := filepath.Join(b.dir, "test")
	for batch := range slices.Chunk(signatures, perCFile) {
		start := time.Now()
		source := b.write("test.c", cProgram(batch))
		generating := time.Since(start)
		total = total.plus(usage{wall: generating, cpu: generating}).
			plus(measure(exec.Command("gcc", "-O0", "-w", "-o", program, source))).plus(measure(exec.Command(program)))
	}
	return total
}

func (b *bench) single(signatures []signature.Signature) {
	list := b.list(signatures)
	ours := best(singleRounds, func() usage { return measure(b.stubcheck("run", list)) })
	gcc := best(singleRounds, func() usage { return b.gcc(signatures) })
	b.row("one signature, beside gcc", ours.wall, gcc.wall, "%.1fx faster", true, "no slower")
}

func (b *bench) scale() {
	signatures := randomSignatures(*many)
	fewList, allList := b.list(signatures[:*many/10]), b.list(signatures)
	few, all := measure(b.stubcheck("run", fewList, "--jobs", "2")), measure(b.stubcheck("run", allList, "--jobs", "2"))
	b.row(fmt.Sprintf("%d signatures beside %d", *many, *many/10), all.wall, few.wall, "%.1fx the time", false, "at most 11x")
	fmt.Fprintf(b.table, "their peak memory, with two jobs\t%d MB\t%d MB\t\tunder 300 MB\n", all.peak/1e6, few.peak/1e6)
}
