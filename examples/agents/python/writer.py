"""Writes a briefing from the scores, for the reference flow's task `briefing`.

remit agent exec -- python3 writer.py
"""

import json
import sys

SHOWN = 5
CRITICAL = 30


def next_step(health: int) -> str:
    if health < CRITICAL:
        return "an executive calls this week"
    return "book a usage review"


def main() -> None:
    assignment = json.load(sys.stdin.buffer)
    scores = assignment["inputs"]["score"]
    accounts = sorted(scores["accounts"], key=lambda account: account["health"])
    lines = [f"# Accounts at risk in {scores['region']}", ""]
    for account in accounts[:SHOWN]:
        health = account["health"]
        lines.append(f"- {account['name']}, health {health}: {next_step(health)}.")
    if feedback := assignment.get("feedback"):
        lines += ["", f"The last draft was turned down: {feedback}"]
    json.dump({"markdown": "\n".join(lines)}, sys.stdout)


if __name__ == "__main__":
    main()
