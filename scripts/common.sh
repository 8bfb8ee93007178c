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
    libbenchmark-dev spin
}

heading() { printf '\n== %s\n' "$*"; }

# configure BUILD_DIR [CMAKE_ARGUMENT...]
configure() {
  local generator=(-G Ninja)
  [[ ! -e $1/CMakeCache.txt ]] || generator=()
  cmake -S . -B "$1" "${generator[@]}" --log-level=WARNING "${@:2}" >/dev/null
}
