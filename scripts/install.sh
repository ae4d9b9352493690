# shellcheck shell=bash
# Finds or installs the programs that tests and checks need. Sourced by the other scripts.

cache=${PAWL_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/pawl}

say() { printf '%s: %s\n' "${0##*/}" "$*" >&2; }
die() { say "$@"; exit 1; }
have() { command -v "$1" >/dev/null 2>&1; }
is_root() { [ "$(id -u)" = 0 ]; }

# locked NAME COMMAND... runs the command while no other script holds the lock NAME.
locked() (
  mkdir -p "$cache"
  exec 9>"$cache/$1.lock"
  if have flock; then flock 9; fi
  shift
  "$@" >&2 9>&-
)

# once NAME WHAT COMMAND... fills $cache/NAME with WHAT, unless that is already done.
# The stamp is written last, so an install that was interrupted starts afresh.
once() {
  local dir=$cache/$1 what=$2
  shift 2
  [ "$(cat "$dir/.installed" 2>/dev/null)" != "$what" ] || return 0
  say "installing $what in $dir"
  rm -rf "$dir" && "$@" && echo "$what" >"$dir/.installed"
}

# conda_program PROGRAM NAME SPEC prints the path of a program, from PATH or else from conda-forge.
conda_program() { command -v "$1" || conda_install "$@"; }

conda_install() {
  have micromamba || [ -f "$cache/$2/.installed" ] ||
    die "$1 is missing; put it on PATH, or install micromamba so that it can be fetched"
  locked "$2" once "$2" "$3" micromamba create --yes --quiet --prefix "$cache/$2" --channel conda-forge "$3" ||
    die "could not install $3 from conda-forge"
  echo "$cache/$2/bin/$1"
}

# debian_install PACKAGE...
debian_install() {
  { is_root && have apt-get; } || die "install $* first (on Debian: sudo apt-get install $*)"
  say "installing $*"
  locked apt apt_get "$@" || die "could not install $*"
}

apt_get() {
  apt-get update -qq &&
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq -o DPkg::Lock::Timeout=300 --no-install-recommends "$@" >/dev/null
}
