"""Scores each account's health, for the reference flow's task `score`.

remit agent exec -- python3 scorer.py
"""

import json
import os
import sys
import urllib.error
import urllib.parse
import urllib.request
from typing import Any, TypedDict


class Score(TypedDict):
    id: str
    name: str
    health: int


def call_tool(name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """Calls a tool through the gateway, with the task's own token."""
    request = urllib.request.Request(
        f"{os.environ['REMIT_URL'].rstrip('/')}/tools/{urllib.parse.quote(name)}/call",
        data=json.dumps({"arguments": arguments}).encode(),
        headers={
            "Authorization": f"Bearer {os.environ['REMIT_TOKEN']}",
            "Content-Type": "application/json",
        },
    )
    try:
        with urllib.request.urlopen(request, timeout=90) as reply:
            result = json.load(reply)["result"]
    except urllib.error.HTTPError as refusal:
        sys.exit(f"{name} was refused: {refusal.code} {refusal.reason}")
    if result.get("isError"):
        sys.exit(f"{name} failed: {result['content']}")
    return dict(result["structuredContent"])


def score(account: dict[str, Any]) -> Score:
    """Starts from the share of seats in use, and takes points off for trouble."""
    health = 100 * account["Seats_Active__c"] // max(account["Seats_Licensed__c"], 1)
    health -= 10 * account["Open_Escalations__c"]
    if not account["Has_Executive_Sponsor__c"]:
        health -= 10
    health = min(max(health, 0), 100)
    return {"id": account["Id"], "name": account["Name"], "health": health}


def main() -> None:
    pipeline = json.load(sys.stdin.buffer)["inputs"]["extract"]
    region = pipeline["region"]
    ids = sorted({deal["AccountId"] for deal in pipeline["opportunities"]})
    scores: list[Score] = []
    for account_id in ids:
        arguments = {"account_id": account_id, "region": region}
        scores.append(score(call_tool("get_account", arguments)))
        print(f"scored {len(scores)} of {len(ids)} accounts", file=sys.stderr)
    scores.sort(key=lambda scored: scored["health"])
    json.dump({"region": region, "accounts": scores}, sys.stdout)


if __name__ == "__main__":
    main()
