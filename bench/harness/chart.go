package harness

import (
	"fmt"
	"html"
	"math"
)

// Group is the comparisons with one server.
type Group struct {
	Title       string
	Comparisons []Comparison
}

// The chart's scale is logarithmic, so that half and double are bars of one length. It spans 1/8 to 32.
const (
	chartWidth, rowHeight, chartTop = 760, 17, 48
	evenX, doublingWidth            = 400, 62
	leastPower, mostPower           = -3, 5
)

func chartX(ratio float64) float64 {
	return evenX + doublingWidth*min(max(math.Log2(ratio), leastPower), mostPower)
}

// Chart draws each ratio as a bar, in SVG.
func Chart(groups []Group) []byte {
	var rows []byte
	y := chartTop
	for _, group := range groups {
		y += rowHeight / 2
		rows = fmt.Appendf(rows, `<text x="12" y="%d" font-weight="bold">%s</text>`+"\n", y+12, html.EscapeString(group.Title))
		y += rowHeight
		for _, c := range group.Comparisons {
			x, colour, label := chartX(c.Ratio), "#2166ac", max(chartX(c.Ratio), evenX)+5
			if c.Ratio < 1 {
				colour = "#d6604d"
			}
			rows = fmt.Appendf(rows, `<text x="24" y="%[1]d">%[2]s</text><rect x="%.1[3]f" y="%[4]d" width="%.1[5]f" height="12" fill="%[6]s"/>`+
				`<text x="%.1[7]f" y="%[1]d">%.2[8]f</text>`+"\n",
				y+12, html.EscapeString(c.Workload.Name), min(x, evenX), y+2, math.Abs(x-evenX), colour, label, c.Ratio)
			y += rowHeight
		}
	}
	svg := fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %[1]d %[2]d" width="%[1]d" font-family="sans-serif" font-size="12">
<rect width="%[1]d" height="%[2]d" fill="white"/>
<text x="12" y="20" font-size="14" font-weight="bold">Stele's throughput over the original's. Left of 1, Stele is slower.</text>
`, chartWidth, y+rowHeight)
	for power := leastPower; power <= mostPower; power++ {
		ratio, colour := math.Exp2(float64(power)), "#ddd"
		if power == 0 {
			colour = "#444"
		}
		svg = fmt.Appendf(svg, `<text x="%[1]g" y="%[2]d" text-anchor="middle">%[3]g</text><path d="M%[1]g %[4]dV%[5]d" stroke="%[6]s"/>`+"\n",
			chartX(ratio), chartTop-5, ratio, chartTop, y+4, colour)
	}
	return append(append(svg, rows...), "</svg>\n"...)
}
