"""All that the backend does with Tidings."""

import os
import time
from typing import Any

import httpx
import jwt
from flask import Blueprint, abort, request, session
from standardwebhooks import Webhook, WebhookVerificationError

routes = Blueprint("chat", __name__)
secret = os.environ["TIDINGS_JWT_SECRET"]
webhooks = Webhook(os.environ["TIDINGS_WEBHOOK_SECRET"])
api = httpx.Client(
    base_url=f"http://{os.environ['TIDINGS_ADMIN_LISTEN']}/v1/api/",
    headers={"Authorization": f"Bearer {os.environ['TIDINGS_API_KEY']}"},
    trust_env=False,  # The key must not go to a proxy.
)


@routes.post("/token")
def token() -> dict[str, str]:
    if "user" not in session:
        abort(401)
    now = int(time.time())
    claims = {"sub": session["user"], "iat": now, "exp": now + 600}
    return {"token": jwt.encode(claims, secret, algorithm="HS256")}


def call(request_type: str, **fields: object) -> Any:
    return api.post(request_type, json=fields).raise_for_status().json()


def join_lobby(user: str) -> str:
    lobby = call("group.create", external_id="lobby", members=[], managed=True, history="all")
    call("member.add", conversation=lobby["conversation"], users=[user])
    return str(lobby["conversation"])


@routes.post("/webhook")
def webhook() -> tuple[str, int]:
    try:
        event = webhooks.verify(request.get_data(), dict(request.headers))
    except (WebhookVerificationError, ValueError):
        abort(401)
    if event["type"] == "message.unread":
        print(f"{event['data']['user']} has {event['data']['unread']} unread", flush=True)
    return "", 204
