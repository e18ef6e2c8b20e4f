"""Runs its arguments on a terminal, and prints what that shows. Standard input holds [[question, answer], ...]."""

import json
import os
import pty
import sys
import termios

dialogue = json.load(sys.stdin)
child, terminal = pty.fork()
if child == 0:
    os.execv(sys.argv[1], sys.argv[1:])

shown = ""
while True:
    try:
        text = os.read(terminal, 4096).decode()
    except OSError:
        break
    print(text, end="", flush=True)
    shown += text
    if dialogue and dialogue[0][0] in shown and shown.endswith((": ", "] ")):
        # What is typed before the echo is off would be shown, and then dropped.
        while shown.endswith(": ") and termios.tcgetattr(terminal)[3] & termios.ECHO:
            os.sched_yield()
        os.write(terminal, (dialogue.pop(0)[1] + "\n").encode())
        shown = ""
sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) or (f"never asked: {dialogue}" if dialogue else 0))
