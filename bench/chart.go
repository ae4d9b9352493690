package main

import (
	"bytes"
	"fmt"
	"html"
)

// chart draws each row as two bars, of which the longer fills the width.
func chart(rows []row) []byte {
	const width, left, longest, top, step, thick = 760, 124, 420, 44, 46, 17
	var svg bytes.Buffer
	height := top + step*len(rows)
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img" font-family="sans-serif" font-size="13" fill="#1f2328">
<title>Pawl and the best peer on each benchmark</title>
<rect width="100%%" height="100%%" rx="6" fill="#fff"/>
<text x="16" y="26" font-weight="bold">Pawl and the best peer; shorter is better</text>
<text x="%d" y="26" font-weight="bold" text-anchor="end">Peer ÷ Pawl</text>
`, width, height, width-16)
	for i, r := range rows {
		y := top + step*i
		bar := func(y int, name string, value float64, colour string) {
			length := longest * value / max(r.Pawl, r.BestPeer)
			fmt.Fprintf(&svg, `<rect x="%d" y="%d" width="%.1f" height="%d" fill="%s"/><text x="%.1f" y="%d">%s %s</text>`+"\n",
				left, y, length, thick, colour, left+length+6, y+13, html.EscapeString(name), figure(value, r.Unit))
		}
		fmt.Fprintf(&svg, `<text x="16" y="%d">%s</text><text x="%d" y="%[1]d" font-weight="bold" text-anchor="end">%[4]s</text>`+"\n",
			y+thick+5, r.Name, width-16, times(r.ratio()))
		bar(y, "Pawl", r.Pawl, "#0969da")
		bar(y+thick+2, r.best, r.BestPeer, "#afb8c1")
	}
	svg.WriteString("</svg>\n")
	return svg.Bytes()
}
