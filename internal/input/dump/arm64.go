package dump

import (
	"github.com/stubcheck/stubcheck/internal/text"

	"github.com/stubcheck/stubcheck/cpu"
)

func init() {
	isaSigns.Add(cpu.ARM64, signs{
		inAssembly: text.NewPattern(`(?i)[a-z][ \t]+[xw]([12]?[0-9]|30|zr)[ \t]*(,|\n|$)`).MatchString,
		inPlatform: text.NewPattern(`aarch64|arm64`).MatchString,
		parameter:  "c_rarg", numberSizes: []int{4},
	})
}
