# shellcheck shell=bash
# What .ci/run and .ci/builds share. Their flags must agree, or a package is compiled twice.

export PATH=$PATH:/usr/local/go/bin
# shellcheck source=scripts/install.sh
. scripts/install.sh

# The linter runs all of vet. Nothing here reads debugging data, and the compiler is a fifth faster with a larger heap.
export GOFLAGS GOGC=400 GOMEMLIMIT=4GiB
GOFLAGS="$(go env GOFLAGS 2>/dev/null || true) -count=1 -vet=off -gcflags=all=-dwarf=false"

# Otherwise every process under the race detector sleeps for a second as it exits.
export GORACE=atexit_sleep_ms=0

# SQLite's translated C keeps its memory outside Go's heap, where the detector sees nothing and only slows it.
# shellcheck disable=SC2034
race=(-race -gcflags={modernc.org/libc,modernc.org/sqlite/lib}'=-dwarf=false -race=false -d=checkptr=0')

step() {
  printf '\n== %(%T)T %s\n' -1 "$*"
  "$@"
}

# compile FLAG... compiles the packages here and their tests, and links nothing.
compile() { go list "$@" -export -test -f '{{""}}' ./...; }

# lint MODULE. The linter's heap is large already, so it gets the usual settings.
lint() (
  root=$PWD
  cd "$1"
  step compile
  GOGC=100 GOMEMLIMIT=off step "$root/scripts/tool" golangci-lint run ./...
)
