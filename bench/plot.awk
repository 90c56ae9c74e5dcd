# Writes performance.svg: a bar for each speed-up on the GPU, in one panel for each number of PEs.
# Rows judged against a copy or by a difference are left out, since their ratios would mislead.

function plotted(key) { return key !~ /^(cpu|compile)/ && paired(key) && target_of(key) ~ /x$/ }

# Ratios from 0.5 to 64 on a logarithmic scale.
function x_of(panel, ratio) {
  ratio = ratio < 0.5 ? 0.5 : ratio > 64 ? 64 : ratio
  return LABELS + panel * PANEL + (log(ratio) / log(2) + 1) * (PANEL - 56) / 7
}

function text(x, y, anchor, words) {
  return sprintf("<text x=\"%.1f\" y=\"%.1f\" text-anchor=\"%s\">%s</text>\n", x, y, anchor, words)
}

function line(x, y1, y2, colour) {
  return sprintf("<path d=\"M%.1f %.1fV%.1f\" stroke=\"%s\"/>\n", x, y1, y2, colour)
}

function bar(panel, y, key,    one, end, goal, left, right) {
  one = x_of(panel, 1)
  end = x_of(panel, speed_up(key))
  goal = x_of(panel, target_of(key) + 0)
  left = end < one ? end : one
  right = end < one ? one : end
  return sprintf("<rect x=\"%.1f\" y=\"%d\" width=\"%.1f\" height=\"11\" fill=\"%s\"/>\n", left,
      y - 10, right - left, verdict(key) == "yes" ? "#2a78d6" : "#e08a1e") \
    line(goal, y - 12, y + 3, "#000") \
    text((right > goal ? right : goal) + 4, y, "start", figure(speed_up(key)) "×")
}

function plot(    panels, panel_of, pes, r, key, y, shown, bars, grid, ratio, file) {
  LABELS = 224
  PANEL = 330
  y = TOP = 84
  panels = 0
  for (pes = 1; pes <= most_pes; pes++) {
    for (r = 1; r <= rows && !(pes in panel_of); r++) {
      if (plotted(row_part[r] SUBSEP pes SUBSEP row_name[r])) panel_of[pes] = panels++
    }
  }
  if (!panels) return
  for (r = 1; r <= rows; r++) {
    shown = ""
    for (pes = 1; pes <= most_pes; pes++) {
      key = row_part[r] SUBSEP pes SUBSEP row_name[r]
      if (plotted(key)) shown = shown bar(panel_of[pes], y + 14, key)
    }
    if (shown != "") bars = bars shown text(LABELS - 10, y + 14, "end", row_name[r])
    if (shown != "") y += 18
  }
  for (pes = 1; pes <= most_pes; pes++) {
    if (!(pes in panel_of)) continue
    grid = grid text(x_of(panel_of[pes], 1), TOP - 8, "start", pes " PEs")
    for (ratio = 0.5; ratio <= 64; ratio *= 2) {
      grid = grid line(x_of(panel_of[pes], ratio), TOP, y + 4, ratio == 1 ? "#888" : "#e4e4e4") \
        text(x_of(panel_of[pes], ratio), y + 18, "middle", ratio "×")
    }
  }
  file = directory "/performance.svg"
  printf("<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" %s>\n",
    LABELS + panels * PANEL, y + 30, "font-family=\"sans-serif\" font-size=\"11.5\"") >file
  print "<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>" >file
  print "<text x=\"12\" y=\"22\" font-size=\"15\" font-weight=\"bold\">Speed-up over NVSHMEM</text>" >file
  print text(12, 40, "start", node("gpu") ", shared by the PEs under MPS") \
    text(12, 56, "start", "A black mark is the target; an orange bar falls short of it") \
    grid bars "</svg>" >file
  print "\n![Speed-up over NVSHMEM, row by row](performance.svg)" >(directory "/plot.md")
}

END { plot() }
