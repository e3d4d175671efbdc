package console

import (
	"fmt"
	"io"
	"time"

	"github.com/schollz/progressbar/v3"
)

const (
	progressDelay    = 500 * time.Millisecond // a short run shows no bar
	progressInterval = 100 * time.Millisecond
)

// Progress is a bar on standard error. A nil one does nothing.
type Progress struct {
	bar         *progressbar.ProgressBar
	out         io.Writer
	start, next time.Time
	shown       bool
}

// StartProgress starts a bar for a total number of stubs, or 0 if that is unknown.
// It returns nil unless standard error is a terminal.
func (c *Console) StartProgress(total int) *Progress {
	if !isTerminal(c.errOut) {
		return nil
	}
	if total == 0 {
		total = -1
	}
	// The bar's own clock would start only when it is first drawn, so Show tells the time.
	bar := progressbar.NewOptions(total, progressbar.OptionSetWriter(c.errOut), progressbar.OptionSetWidth(20),
		progressbar.OptionShowCount(), progressbar.OptionShowDescriptionAtLineEnd(), progressbar.OptionSetSpinnerChangeInterval(0),
		progressbar.OptionSetPredictTime(false), progressbar.OptionSetElapsedTime(false))
	c.progress = &Progress{bar: bar, out: c.errOut, start: time.Now(), next: time.Now().Add(progressDelay)}
	return c.progress
}

// Show says how many stubs are done, and how many of them failed.
func (p *Progress) Show(done, failed int) {
	if p == nil || time.Now().Before(p.next) {
		return
	}
	p.next, p.shown = time.Now().Add(progressInterval), true
	_ = p.bar.Set(done) // a bar that cannot be drawn costs no result
	p.bar.Describe(fmt.Sprintf("%d failed, %v", failed, time.Since(p.start).Round(time.Second)))
}

// Hide takes the bar off the screen until the next Show.
func (p *Progress) Hide() {
	if p != nil && p.shown {
		fmt.Fprint(p.out, "\r\x1b[K")
		p.shown = false
	}
}
