# shellcheck shell=sh
# The part of cleaning that takes back a cluster's settings.

undo_installation() { :; }
