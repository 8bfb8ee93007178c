# shellcheck shell=bash
# What scripts/test-install and scripts/test-toolchains ask of the user's project in this folder.

# Moves to $scratch, a folder outside the checkout that is removed at exit. $url is a git repository
# in it that holds the working tree's files.
enter_scratch() {
  need git
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  # shellcheck disable=SC2034
  url=file://$scratch/origin
  git init -q -b main "$scratch/origin"
  git ls-files -z --cached --others --exclude-standard |
    tar -c --null --ignore-failed-read -T - | tar -x -C "$scratch/origin"
  cd "$scratch" || exit
  git -C origin add --all
  git -C origin -c user.name=test -c user.email= commit -q --no-gpg-sign -m "Test"
}

# has TEXT COMMAND...
has() {
  local output
  output=$("${@:2}" 2>&1) || true
  [[ $output == *"$1"* ]] || fail "'$1' is not in the output of ${*:2}: $output"
}

# Runs a command that profiles the user's program, and looks for its tasks, its label and its marker.
profiles() {
  rm -f profile.fscope
  quietly "$@"
  fiberscope export profile.fscope --format jsonl --label tenant=acme -o samples
  for answer in "heavy running heavy" "light ready light" "waiter parked await_first"; do
    has "$answer" jq -r '"\(.task_name) \(.state) \(.stack[]?)"' samples
  done
  has "answer=42" fiberscope markers profile.fscope --list
}

has_the_block() { has annotate fiberscope report profile.fscope --live --phase gc; }

try_programs() {
  for linking in shared static; do
    profiles "$1/c++-$linking"
    profiles "$1/c-$linking"
    has_the_block
  done
  profiles "$1/c-preload"
  has "no misuse" "$1/checked"
}
