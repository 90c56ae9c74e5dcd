# What the scripts here share. Each is called with the name of one check, and $BUILD set.
# shellcheck shell=bash disable=SC2034 # The scripts use the variables.
set -Eeuo pipefail
trap 'echo "failed at line $LINENO: $BASH_COMMAND" >&2' ERR

tests=$(cd "$(dirname "$0")" && pwd)
self=$tests/${0##*/}
repository=${tests%/*/*}
deploy=$repository/deploy
scratch=$BUILD/tests/deploy/scratch/${0##*/}

fail() {
  echo "$*" >&2
  exit 1
}

skip() {
  echo "skipped: $*" >&2
  exit 77
}

needs() {
  local program
  for program; do command -v "$program" >/dev/null || skip "there is no $program"; done
}

# has FILE TEXT..., lacks FILE TEXT...
has() {
  local text
  for text in "${@:2}"; do grep -qF -- "$text" "$1" || fail "no '$text' in $1:"$'\n'"$(<"$1")"; done
}

lacks() {
  local text
  for text in "${@:2}"; do ! grep -qF -- "$text" "$1" || fail "'$text' is in $1:"$'\n'"$(<"$1")"; done
}

same() { [[ $1 == "$2" ]] || fail "expected:"$'\n'"$2"$'\n'"but got:"$'\n'"$1"; }

# refuses TEXT COMMAND...: the command fails, and says so. What it said is in ./refusal.
refuses() {
  if "${@:2}" >refusal 2>&1; then fail "this did not fail: ${*:2}"; fi
  has refusal "$1"
}

eventually() {
  local deadline=$((SECONDS + 90))
  until "$@"; do
    ((SECONDS < deadline)) || fail "waited in vain for: $*"
    sleep 0.05
  done
}

# inside WRAPPER...: goes on with this check from its start, as the command of a wrapper.
inside() {
  [[ ${INSIDE:-} ]] || INSIDE=$PWD exec "$@" "$self" "$check"
}

# Runs a check in an empty directory of its own.
run_check() {
  check=$1
  if [[ ! ${INSIDE:-} ]]; then
    rm -rf "${scratch:?}/$check"
    mkdir -p "$scratch/$check"
  fi
  cd "$scratch/$check"
  "check_$check"
}
