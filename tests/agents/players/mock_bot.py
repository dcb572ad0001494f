"""A bot that misbehaves as its arguments say: mock_bot.py [KEY=VALUE ...].

`fault` is made on each view whose hand has the ace of clubs. `log` gets all that it is sent.
"""

import json
import os
import subprocess
import sys
import time

options = dict(word.split("=", 1) for word in sys.argv[1:])
fault = options.get("fault")


def send(reply):
    print(json.dumps(reply), flush=True)


def start_helper():
    sleep = [sys.executable, "-c", "import time; time.sleep(600)"]
    helper = subprocess.Popen(sleep)
    with open(options["pids"], "a") as file:
        print(os.getpid(), helper.pid, file=file)


def misbehave(reply):
    print("the last words", file=sys.stderr, flush=True)
    if fault == "crash":
        sys.exit(3)
    if fault in ("hang", "late"):
        time.sleep(600 if fault == "hang" else 0.7)
    if fault in ("prose", "long", "list"):
        print({"prose": "thinking...", "long": "x" * 2_000_000, "list": "[1]"}[fault], flush=True)
    changes = {
        "id": {"id": reply["id"] + 1},
        "illegal": {"move": 10**6},
        "negative": {"move": -1},
        "true": {"move": True},
        "probabilities": {"probabilities": [2]},
    }
    return reply | changes.get(fault, {})


if "pids" in options:
    start_helper()
for line in sys.stdin:
    if "log" in options:
        with open(options["log"], "a") as file:
            file.write(line)
    message = json.loads(line)
    if message["type"] == "hello":
        if fault == "start":
            sys.exit("no licence file")
        time.sleep(float(options.get("start", 0)))
        send({"type": "ready", "name": "mock", "version": options.get("version"), "more": 1})
    elif message["type"] == "act":
        count, hand = len(message["moves"]), message["view"]["hand"]
        reply = {"id": message["id"], "move": message["seed"] % count if "mixes" in options else 0}
        reply |= {"probabilities": [1 / count] * count} if "mixes" in options else {}
        reply |= {"note": f"{options['note']} {' '.join(hand)}"} if "note" in options else {}
        if fault == "teams" and message["view"]["rules"]["teams"]:
            sys.exit("I play alone")
        if "loose" in options:
            print(f'\ufeff{{"move": 0.0, "id": {reply["id"]}.0, "x": 1}}\r\n\r', flush=True)
        else:
            send(misbehave(reply) if fault and "Ac" in hand else reply)
    elif fault == "end":
        sys.exit("what is an end?")
if "stubborn" in options:
    time.sleep(600)
