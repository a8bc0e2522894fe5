import sys

from harness import run, write

TALKER = """
import sys
from shards.executors.protocol import Task
from shards.executors.worker import perform

def talk(tasks, exchange):
    print("for the log")
    print("for the log", file=sys.stderr)

failure = perform([Task(title="t", function="__main__:talk", arguments={}, result="r", log="/dev/full")])
print(failure.reason)
print("done", file=sys.stderr)
"""


def test_what_a_full_log_cannot_take_does_not_reach_the_terminal():
    done = run([sys.executable, "-E", write("talker.py", TALKER)])
    assert done.stdout.startswith("the disk is full")
    assert done.stderr == "done\n"
