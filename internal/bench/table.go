package main

import (
	"fmt"
	"strings"
	"time"
)

func row(cells ...string) { fmt.Println("| " + strings.Join(cells, " | ") + " |") }

func heading(cells ...string) {
	row(cells...)
	fmt.Println(strings.Repeat("|---", len(cells)) + "|")
}

func comparisonHeading() { heading("What", "stubcheck", "Beside", "Ratio", "Goal") }

// less prints a row that says how many times the other's time ours goes into.
func less(what string, ours, other time.Duration, goal string) {
	row(what, duration(ours), duration(other), times(other, ours)+" less", goal)
}

func times(a, b time.Duration) string { return fmt.Sprintf("%.1fx", float64(a)/float64(b)) }

func duration(d time.Duration) string {
	switch {
	case d < time.Millisecond-time.Microsecond:
		return fmt.Sprintf("%.3g µs", d.Seconds()*1e6)
	case d < time.Second-time.Millisecond:
		return fmt.Sprintf("%.3g ms", d.Seconds()*1e3)
	}
	return fmt.Sprintf("%.3g s", d.Seconds())
}

func megabytes(bytes int64) string {
	if bytes == 0 {
		return "" // it ended before the first sample
	}
	return fmt.Sprint(bytes/1e6, " MB")
}
