"""Points half of the valid calls at data that exists, so that their answers are checked too."""

import itertools
import json
import os

import schemathesis

CONVERSATIONS = itertools.cycle(json.loads(os.environ["KNOWN_CONVERSATIONS"]))
TURNS = itertools.cycle([True, False])
DESTRUCTIVE = ("conversation.delete", "conversation.freeze", "member.remove", "channel.unfollow", "user.ban", "user.erase")
SEQS = itertools.cycle(range(1, 21))


@schemathesis.hook
def before_call(context, case, kwargs):
    body = case.body
    if not isinstance(body, dict) or case.meta.generation.mode.is_negative:
        return
    if case.path.endswith(DESTRUCTIVE) or not next(TURNS):
        return
    fields = case.operation.definition.raw["requestBody"]["content"]["application/json"]["schema"].get("properties", {})
    for name in ("to", "page_token", "after_key", "reply_to_seq", "before_seq", "limit"):
        body.pop(name, None)
    known = {"conversation": next(CONVERSATIONS), "actor": "alice", "seq": next(SEQS), "read_seq": 1}
    if case.path.endswith("user.export"):
        known["user"] = "alice"
    body.update((name, value) for name, value in known.items() if name in fields)
