package dump

import (
	"github.com/stubcheck/stubcheck/internal/text"

	"github.com/stubcheck/stubcheck/cpu"
)

func init() {
	isaSigns.Add(cpu.RISCV64, signs{
		// arm64 has s0 too, and an address in hex may look like a0.
		inAssembly:  text.NewPattern(`(?i)[a-z][ \t]+(f?a[0-7]|f?t[0-6]|ra)[ \t]*,|\d\((sp|s[0-9]+|a[0-7])\)`).MatchString,
		inPlatform:  text.NewPattern(`riscv64|elf64-(little)?riscv`).MatchString,
		numberSizes: []int{2, 4},
	})
}
