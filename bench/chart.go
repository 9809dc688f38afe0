package main

import (
	"fmt"
	"html"
	"strings"
)

// A bar is one contender in a panel of the chart.
type bar struct {
	name  string
	value float64
	label string
	ours  bool
}

const chartTitle = "Bar charts of occ and its peers, for each load and engine"

// The chart paints its own background, since a page's theme need not be the reader's system's.
const chartStyle = `<style>
text { font: 12px system-ui, -apple-system, "Segoe UI", Helvetica, Arial, sans-serif; fill: #1f2328 }
.page { fill: #ffffff } .ours { fill: #0969da } .peer { fill: #9aa4af } .rule { stroke: #d1d9e0 } .note { fill: #59636e }
.title { font-size: 14px; font-weight: 600 } .strong { font-weight: 600 }
@media (prefers-color-scheme: dark) {
  text { fill: #f0f6fc }
  .page { fill: #0d1117 } .ours { fill: #4493f8 } .peer { fill: #656c76 } .rule { stroke: #3d444d } .note { fill: #9198a1 }
}
</style>`

// The chart's measures, in pixels.
const (
	margin     = 16
	namesWidth = 190
	panelWidth = 230
	barWidth   = 150
	lineHeight = 20
)

// chart draws a band for each load that has bars, with a panel for each engine.
// Each panel has its own scale, from zero.
func (r *report) chart(loads []load) string {
	var b strings.Builder
	text := func(x, y int, class, s string) {
		fmt.Fprintf(&b, "<text x=\"%d\" y=\"%d\" class=%q>%s</text>\n", x, y, class, html.EscapeString(s))
	}
	width := 2*margin + namesWidth + max(len(r.engines), 2)*panelWidth
	y := margin
	for _, l := range loads {
		results := r.of(l.name)
		lines := barLines(results)
		if len(lines) == 0 {
			continue
		}
		if y > margin {
			fmt.Fprintf(&b, "<path class=\"rule\" d=\"M%d %dH%d\"/>\n", margin, y, width-margin)
			y += 10
		}
		text(margin, y+14, "title", l.title)
		text(margin, y+32, "note", results[0].unit)
		y += 54
		for i, res := range results {
			x, longest := margin+namesWidth+i*panelWidth, 0.0
			text(x, y, "strong", res.engine)
			for _, bar := range res.bars {
				longest = max(longest, bar.value)
			}
			for _, bar := range res.bars {
				top, length := y+8+lines[bar.name]*lineHeight, max(1, int(barWidth*bar.value/longest))
				fill, weight := "peer", "plain"
				if bar.ours {
					fill, weight = "ours", "strong"
				}
				fmt.Fprintf(&b, "<rect class=%q x=\"%d\" y=\"%d\" width=\"%d\" height=\"14\" rx=\"2\"/>\n", fill, x, top, length)
				text(x+length+6, top+11, weight, bar.label)
				if firstWith(results, bar.name) == res {
					text(margin, top+11, weight, bar.name)
				}
			}
		}
		y += 18 + len(lines)*lineHeight
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" role="img">
<title>%s</title>
%s
<rect class="page" width="%[1]d" height="%[2]d" rx="6"/>
%[5]s</svg>
`, width, y, chartTitle, chartStyle, &b)
}

// barLines gives each contender a line, since some run on one engine only.
func barLines(results []*result) map[string]int {
	lines := map[string]int{}
	for _, res := range results {
		for _, bar := range res.bars {
			if _, ok := lines[bar.name]; !ok {
				lines[bar.name] = len(lines)
			}
		}
	}
	return lines
}

func firstWith(results []*result, name string) *result {
	for _, res := range results {
		for _, bar := range res.bars {
			if bar.name == name {
				return res
			}
		}
	}
	return nil
}
