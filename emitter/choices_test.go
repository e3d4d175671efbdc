package emitter

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stubcheck/stubcheck/cpu"
	"github.com/stubcheck/stubcheck/signature"
)

// addSeeds makes a fuzz target a quick property test as well.
func addSeeds(f *testing.F, count int) {
	const seedSize = 400
	f.Add([]byte{})
	for data := range slices.Chunk(randomChoices(count*seedSize).data, seedSize) {
		f.Add(data)
	}
}

func randomChoices(size int) *choices {
	c := &choices{make([]byte, size)}
	rand.NewChaCha8([32]byte{}).Read(c.data)
	return c
}

// choices turns a fuzzer's bytes into decisions. Once they run out, each is the first on offer.
type choices struct{ data []byte }

func (c *choices) bits(size int) (v uint64) {
	size = min(size, len(c.data))
	for _, b := range c.data[:size] {
		v = v<<8 | uint64(b)
	}
	c.data = c.data[size:]
	return v
}

func (c *choices) Choose(n int) int { return int(c.bits(1+n/257)) % n }

// Number is as likely to be short as long, since encodings depend on that.
func (c *choices) Number(low, high int64) int64 {
	v := int64(c.bits(8)) >> c.Choose(64)
	if low <= v && v <= high {
		return v
	}
	return low + int64(uint64(v)%uint64(high-low+1))
}

func (c *choices) flip() bool { return c.Choose(2) == 1 }

// some returns up to limit distinct registers of a set, in any order.
func (c *choices) some(set cpu.RegSet, limit int) []cpu.Reg {
	regs := slices.Collect(set.All())
	count := c.Choose(min(limit, len(regs)) + 1)
	for i := range count {
		j := i + c.Choose(len(regs)-i)
		regs[i], regs[j] = regs[j], regs[i]
	}
	return regs[:count]
}

func (c *choices) kinds(count int) []signature.Kind {
	all, kinds := signature.Kinds(), make([]signature.Kind, count)
	for i := range kinds {
		kinds[i] = all[c.Choose(len(all))]
	}
	return kinds
}
