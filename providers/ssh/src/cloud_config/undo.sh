# shellcheck shell=sh
# The part of cleaning that takes back what a cloud-config set up.

undo_cloud_config() { :; }
