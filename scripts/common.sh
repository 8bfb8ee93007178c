# shellcheck shell=bash
# Shared by the scripts beside it. It moves to the top of the source tree.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
export CCACHE_DIR=${CCACHE_DIR:-$PWD/build-cache}
# No script's result may depend on a server of debug files, or on the cache of modules.
unset DEBUGINFOD_URLS
export FIBERSCOPE_CACHE_MIB=0

as_root() { if ((EUID == 0)); then "$@"; else sudo "$@"; fi; }

# Installs those of the Debian packages that are missing.
need() {
  local missing=() package
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian. Going on as if its equivalents of these were installed: $*" >&2
    return
  fi
  for package in "$@"; do
    dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q ' installed$' || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "Installing ${missing[*]}" >&2
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq -y --no-install-recommends "${missing[@]}" >/dev/null
}

need_for_building() {
  need g++ cmake ninja-build pkg-config libprotozero-dev libdw-dev libelf-dev libfmt-dev \
    libcapstone-dev libcli11-dev rapidjson-dev zlib1g-dev libboost-context-dev libboost-coroutine-dev \
    libboost-fiber-dev libuv1-dev libdebuginfod-dev libiberty-dev liblzma-dev libzstd-dev \
    libmicrohttpd-dev "$@"
}

need_for_testing() {
  need_for_building libgtest-dev libgmock-dev nlohmann-json3-dev libunwind-dev libsimgrid-dev \
    libbenchmark-dev libluajit-5.1-dev libst-dev libsystemc-dev libjemalloc2 spin jq \
    protobuf-compiler gdb debuginfod dwz lld xz-utils procps curl
}

heading() { printf '\n== %s\n' "$*"; }
step() { heading "$1 (at $SECONDS s)"; }

# configure BUILD_DIR [CMAKE_ARGUMENT...]
configure() {
  local generator=(-G Ninja)
  [[ ! -e $1/CMakeCache.txt ]] || generator=()
  cmake -S . -B "$1" "${generator[@]}" --log-level=WARNING "${@:2}" >/dev/null
}

# configure_cached BUILD_DIR [CMAKE_ARGUMENT...] shares objects among the builds of scripts/test.
configure_cached() {
  need ccache
  export CCACHE_BASEDIR=$PWD CCACHE_NOHASHDIR=1
  configure "$@" -DFIBERSCOPE_{WERROR,LINES_ONLY}=ON -DCMAKE_CXX_COMPILER_LAUNCHER=ccache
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
