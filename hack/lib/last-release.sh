# shellcheck shell=bash
# The binary of the last release, for the scenario that upgrades from it.

LAST_RELEASE=0244222

# Builds it from this repository's history, unless RUDDERPOST_TEST_LAST_RELEASE names one.
need_last_release() {
  [[ -z ${RUDDERPOST_TEST_LAST_RELEASE:-} ]] || return 0
  local source=$DEV_CACHE/source-$LAST_RELEASE built
  export RUDDERPOST_TEST_LAST_RELEASE=$DEV_CACHE/rudderpost-$LAST_RELEASE
  [[ ! -x $RUDDERPOST_TEST_LAST_RELEASE ]] || return 0
  need_rust
  need_packages git
  git -C "$REPO" cat-file -e "$LAST_RELEASE^{commit}" ||
    die "this clone lacks commit $LAST_RELEASE; run git fetch --unshallow, or set RUDDERPOST_TEST_LAST_RELEASE"
  mkdir -p "$source"
  git -C "$REPO" archive "$LAST_RELEASE" | tar -x -C "$source"
  built=$(REPO=$source CARGO_TARGET_DIR=$source/target build_rudderpost --package rudderpost)
  mv "$built" "$RUDDERPOST_TEST_LAST_RELEASE"
  rm -rf "$source"
}
