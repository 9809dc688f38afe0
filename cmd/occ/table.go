package main

import (
	"cmp"
	"io"
	"strings"
	"time"
)

// sayCells prints a row of a tabwriter's table, with a dash for each empty cell.
func sayCells(table io.Writer, cells ...string) {
	shown := make([]string, len(cells))
	for i, cell := range cells {
		shown[i] = cmp.Or(strings.ReplaceAll(cell, "\t", `\t`), "-")
	}
	say(table, "%s", strings.Join(shown, "\t"))
}

// formatTime returns nothing for the zero time.
func formatTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}
