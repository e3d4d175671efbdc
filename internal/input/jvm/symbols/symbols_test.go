package symbols_test

import (
	"debug/elf"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stubcheck/stubcheck/internal/input/jvm/symbols"
)

const (
	base     = 0x7f00_0000_0000
	hidden   = "_ZN7Runtime4lockEPvi" // Runtime::lock(void*, int)
	exported = "exported"
	source   = `static int lock(int x) __asm__("` + hidden + `");
static int lock(int x) { return 3 * x + 1; }
int exported(int x) { return lock(x); }`
)

func run(t *testing.T, dir string, args ...string) {
	t.Helper()
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Stdin = dir, strings.NewReader(source)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", args, err, out)
	}
}

// build makes lib.so, and asks debug/elf where its symbols are.
func build(t *testing.T) (dir string, values map[string]uint64) {
	t.Helper()
	dir = t.TempDir()
	run(t, dir, "gcc", "-shared", "-fPIC", "-o", "lib.so", "-x", "c", "-")
	file, err := elf.Open(filepath.Join(dir, "lib.so"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	all, err := file.Symbols()
	if err != nil {
		t.Fatal(err)
	}
	values = map[string]uint64{}
	for _, s := range all {
		values[s.Name] = s.Value
	}
	return dir, values
}

func tableOf(dir string) *symbols.Table {
	library := symbols.NewLibrary(filepath.Join(dir, "lib.so"))
	return &symbols.Table{Mappings: []symbols.Mapping{{Library: library, Base: base, Size: 1 << 20}}}
}

func TestStatusesAndNames(t *testing.T) {
	const split = "objcopy --only-keep-debug lib.so lib.debug && objcopy --strip-all --add-gnu-debuglink=lib.debug lib.so"
	for _, c := range []struct {
		name, change string
		status       symbols.Status
	}{
		{"whole", "true", symbols.Loaded},
		{"stripped", "strip lib.so", symbols.Stripped},
		{"debug file beside it", split, symbols.Loaded},
		{"debug file in .debug", split + " && mkdir .debug && mv lib.debug .debug", symbols.Loaded},
		{"debug file gone", split + " && rm lib.debug", symbols.Stripped},
		{"debug file of another build", split + " && echo >> lib.debug", symbols.Stripped},
		{"missing", "rm lib.so", symbols.Missing},
		{"text", "echo hello > lib.so", symbols.Invalid},
		{"truncated", "truncate -s 2000 lib.so", symbols.Invalid},
	} {
		t.Run(c.name, func(t *testing.T) {
			dir, values := build(t)
			run(t, dir, "sh", "-c", c.change)
			table := tableOf(dir)

			want := map[string]symbols.Location{hidden: {Name: "lib.so", Offset: values[hidden] + 2}, exported: {Name: "lib.so", Offset: values[exported] + 2}}
			readable := c.status == symbols.Loaded || c.status == symbols.Stripped
			if readable {
				want[exported] = symbols.Location{Name: exported, Offset: 2}
			}
			if c.status == symbols.Loaded {
				want[hidden] = symbols.Location{Name: "Runtime::lock", Offset: 2}
			}
			var workers sync.WaitGroup
			for name, want := range want {
				workers.Go(func() {
					if got := table.Lookup(base + values[name] + 2); got != want {
						t.Errorf("got %v, want %v", got, want)
					}
				})
			}
			workers.Wait()
			for symbol, name := range map[string]string{hidden: "Runtime::lock", exported: exported, "": "Runtime::loc"} {
				address, found := table.Mappings[0].Find(name)
				if found != (want[symbol].Name == name) || found && address != base+values[symbol] {
					t.Errorf("%s: got %#x, %t", name, address, found)
				}
			}
			if status, cause := table.Mappings[0].Status(); status != c.status || (cause == nil) != readable {
				t.Errorf("got %v (%v), want %v", status, cause, c.status)
			}
		})
	}
}

func TestLookupPrefersTheInnermostBlob(t *testing.T) {
	table := tableOf(t.TempDir())
	table.Blobs = []symbols.Blob{{Name: "outer", Start: 0x1000, Size: 0x100}, {Name: "inner", Start: 0x1010, Size: 0x10}, {Name: "outermost", Start: 0x1000, Size: 0x200}}
	for address, want := range map[uint64]string{
		0xfff: "0xfff", 0x1000: "outer", 0x101f: "inner+0xf", 0x1020: "outer+0x20", 0x1200: "0x1200", base + 0x1234: "lib.so+0x1234",
	} {
		if got := table.Lookup(address).String(); got != want {
			t.Errorf("%#x: got %s, want %s", address, got, want)
		}
	}
}

func TestADamagedLibraryStillNamesItsAddresses(t *testing.T) {
	dir, values := build(t)
	path := filepath.Join(dir, "lib.so")
	whole, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		damaged := append([]byte(nil), whole...)
		for range 20 { // the tables and section headers are at the end
			damaged[len(damaged)-1-random.IntN(3000)] = byte(random.Uint32())
		}
		if err := os.WriteFile(path, damaged, 0o600); err != nil {
			t.Fatal(err)
		}
		if got := tableOf(dir).Lookup(base + values[hidden]); got.Name == "" {
			t.Fatalf("got %v, want a symbol or the file", got)
		}
	}
}
