"""Prints as JSON what cloud-init's own parser makes of the expanded document on standard input."""
import json
import sys

from cloudinit import util

json.dump(util.load_yaml(sys.stdin.read()), sys.stdout)
