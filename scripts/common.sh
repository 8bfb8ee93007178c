# shellcheck shell=bash
# Shared by the scripts beside it. It moves to the top of the source tree.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# Installs those of the Debian packages that are missing.
need() {
  local missing=() package sudo=()
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian. Going on as if its equivalents of these were installed: $*" >&2
    return
  fi
  for package in "$@"; do
    dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q ' installed$' || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || sudo=(sudo)
  echo "Installing ${missing[*]}" >&2
  "${sudo[@]}" apt-get update -qq
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq -y --no-install-recommends "${missing[@]}" >/dev/null
}

need_for_building() {
  need g++ cmake ninja-build pkg-config libprotozero-dev libdw-dev libelf-dev libfmt-dev \
    libcli11-dev rapidjson-dev zlib1g-dev libboost-context-dev libboost-coroutine-dev \
    libboost-fiber-dev libuv1-dev "$@"
}

need_for_testing() {
  need_for_building libgtest-dev libgmock-dev nlohmann-json3-dev libunwind-dev libsimgrid-dev \
    libbenchmark-dev spin jq
}

heading() { printf '\n== %s\n' "$*"; }

# configure BUILD_DIR [CMAKE_ARGUMENT...]
configure() {
  local generator=(-G Ninja)
  [[ ! -e $1/CMakeCache.txt ]] || generator=()
  cmake -S . -B "$1" "${generator[@]}" --log-level=WARNING "${@:2}" >/dev/null
}

# Only the product differs between the builds, so the cache spares compiling the rest again.
use_cache() {
  need ccache
  export CCACHE_DIR=${CCACHE_DIR:-$PWD/build-cache} CCACHE_BASEDIR=$PWD CCACHE_NOHASHDIR=1
  export CMAKE_C_COMPILER_LAUNCHER=ccache CMAKE_CXX_COMPILER_LAUNCHER=ccache
}

# Sets $scratch to a folder outside the checkout that is removed at exit, and $url to a git
# repository in it that holds the working tree's files.
make_scratch() {
  need git
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  url=file://$scratch/origin
  git init -q -b main "$scratch/origin"
  git ls-files -z --cached --others --exclude-standard |
    tar -c --null --ignore-failed-read -T - | tar -x -C "$scratch/origin"
  git -C "$scratch/origin" add --all
  git -C "$scratch/origin" -c user.name=test -c user.email= commit -q --no-gpg-sign -m "Test"
}

# build_fetching PROJECT [CMAKE_ARGUMENT...] builds, in $scratch/build and with Clang, a project that
# fetches fiberscope from $url. Every caller gets the same layout, and so the same cache entries.
build_fetching() {
  need clang
  CC=clang CXX=clang++ quietly cmake -S "$1" -B "$scratch/build" -G Ninja -DURL="$url" "${@:2}"
  CCACHE_BASEDIR=$scratch quietly cmake --build "$scratch/build"
}

# Shows a command's output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) || { echo "$output" >&2 && fail "failed: $*"; }
}

fail() {
  echo "$*" >&2
  exit 1
}
