# Writes the Markdown tables, one file for each section of the page.

function side_cell(key, side) { return measured(key, side) ? figure(median(key, side)) : "" }

function result_cell(key,    goal, saved) {
  goal = target_of(key)
  if (goal ~ /copies$/) {
    return measured(key, "oneside") && copies(key) ? figure(copies(key)) " copies" : ""
  }
  if (!paired(key)) return ""
  if (goal !~ /less$/) return figure(speed_up(key)) "×"
  saved = median(key, "peer") - median(key, "oneside")
  return saved >= 0 ? figure(saved) " less" : figure(-saved) " more"
}

function target_cell(key,    goal) {
  goal = target_of(key)
  if (goal ~ /copies$/) return "at most " (goal + 0) " copies"
  if (goal ~ /less$/) return goal + 0 ? (goal + 0) " less" : "no more"
  return (goal + 0) "×"
}

# One table for each number of PEs, of the rows whose part matches `parts`.
function section(name, parts, peer, where,    file, pes, r, key, body, met, judged, runs, said) {
  file = directory "/" name ".md"
  for (pes = 0; pes <= most_pes; pes++) {
    body = ""
    met = judged = runs = 0
    for (r = 1; r <= rows; r++) {
      key = row_part[r] SUBSEP pes SUBSEP row_name[r]
      if (row_part[r] !~ parts || !(key in unit)) continue
      said = verdict(key)
      met += said == "yes"
      judged += said != ""
      if (measured(key, "oneside") && samples[key, "oneside"] > runs) runs = samples[key, "oneside"]
      body = body sprintf("| %s | %s | %s | %s | %s | %s | %s |\n", row_name[r], unit[key],
        side_cell(key, "peer"), side_cell(key, "oneside"), result_cell(key), target_cell(key),
        said == "no" ? "**no**" : said)
    }
    if (body == "") continue
    printf("\n%s%s, %s. Targets met: %d of %d.\n\n", where, pes ? ", " pes " PEs" : "",
      runs > 1 ? "medians of " runs " runs" : "one run", met, judged) >file
    printf("| Row | Unit | %s | Oneside | Speed-up | Target | Met |\n", peer) >file
    printf("|---|---|--:|--:|--:|--:|---|\n%s\n", body) >file
  }
}

function variant_cell(key) {
  return side_cell(key, "oneside") (paired(key) ? " (" figure(speed_up(key)) "×)" : "")
}

# These rows have no targets, so one table holds them all, with a column for each number of PEs.
function variants_section(where,    file, pes, r, head, rule, line) {
  file = directory "/variants.md"
  for (pes = 0; pes <= most_pes; pes++) {
    if (!(pes in variant_pes)) continue
    head = head " " pes " PEs |"
    rule = rule "--:|"
  }
  printf("\n%s. Oneside's time in µs, and its speed-up over NVSHMEM.\n\n", where) >file
  printf("| Row |%s\n|---|%s\n", head, rule) >file
  for (r = 1; r <= variants; r++) {
    line = "| " variant[r] " |"
    for (pes = 0; pes <= most_pes; pes++) {
      if (pes in variant_pes) line = line " " variant_cell("variants" SUBSEP pes SUBSEP variant[r]) " |"
    }
    print line >file
  }
  print "" >file
}

END {
  if (variants) variants_section(node("gpu"))
  section("gpu", "^gpu$", "NVSHMEM", node("gpu"))
  section("applications", "^(jacobi|moe)$", "NVSHMEM", node("gpu"))
  section("compile", "^compile$", "NVSHMEM", node("compile"))
  section("cpu", "^cpu$", "Open MPI", node("cpu"))
}
