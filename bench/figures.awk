# Reads targets.txt and then the figures, and judges each row. tables.awk and plot.awk write them.
# A key is PART SUBSEP PES SUBSEP ROW.

/^#/ || NF == 0 { next }

FILENAME ~ /targets\.txt$/ {
  row_part[++rows] = $1
  row_name[rows] = $2
  target[$1, $2] = $3
  if (NF > 3) target_at_8[$1, $2] = $4
  next
}

{
  key = $1 SUBSEP $2 SUBSEP $4
  unit[key] = $6
  if ($1 == "variants") {
    if (!variant_seen[$4]++) variant[++variants] = $4
    variant_pes[$2 + 0]
  }
  # Each side's samples are kept in order.
  for (i = ++samples[key, $3]; i > 1 && sample[key, $3, i - 1] > $5 + 0; i--) {
    sample[key, $3, i] = sample[key, $3, i - 1]
  }
  sample[key, $3, i] = $5 + 0
  if ($2 > most_pes) most_pes = $2 + 0
}

function measured(key, side) { return (key, side) in samples }
function paired(key) { return measured(key, "peer") && measured(key, "oneside") }
function more_is_better(key) { return unit[key] ~ /\/s$/ }

function median(key, side,    n) {
  n = samples[key, side]
  return (sample[key, side, int((n + 1) / 2)] + sample[key, side, int(n / 2) + 1]) / 2
}

function times_better(key, ours, theirs) { return more_is_better(key) ? ours / theirs : theirs / ours }
function speed_up(key) { return times_better(key, median(key, "oneside"), median(key, "peer")) }

function target_of(key,    field) {
  split(key, field, SUBSEP)
  if (field[2] == 8 && (field[1], field[3]) in target_at_8) return target_at_8[field[1], field[3]]
  return target[field[1], field[3]]
}

# Oneside's time in 64 MiB copies, or 0 if the copy was not measured.
function copies(key,    field, copy) {
  split(key, field, SUBSEP)
  copy = field[1] SUBSEP field[2] SUBSEP "stream.put.256M"
  return measured(copy, "oneside") ? median(key, "oneside") / (median(copy, "oneside") / 4) : 0
}

# "yes", "no", or "" if the figures that would tell are missing.
function verdict(key,    goal, worst) {
  goal = target_of(key)
  if (!measured(key, "oneside")) return ""
  if (goal ~ /copies$/) return !copies(key) ? "" : copies(key) <= goal + 0 ? "yes" : "no"
  if (!paired(key)) return ""
  if (goal ~ /less$/) return median(key, "peer") - median(key, "oneside") >= goal + 0 ? "yes" : "no"
  if (goal + 0 != 1) return speed_up(key) >= goal + 0 ? "yes" : "no"
  worst = sample[key, "peer", more_is_better(key) ? 1 : samples[key, "peer"]]
  return speed_up(key) >= 0.95 || times_better(key, median(key, "oneside"), worst) >= 1 ? "yes" : "no"
}

# To three significant digits, or to the unit.
function figure(value) { return sprintf(value >= 100 ? "%.0f" : "%.3g", value) }

function node(name,    file, line) {
  file = directory "/" name ".node"
  if ((getline line <file) <= 0) line = "An unnamed node"
  close(file)
  return line
}
