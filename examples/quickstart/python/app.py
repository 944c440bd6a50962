"""The app's own login, and its page."""

import os
from datetime import timedelta

from cachelib import SimpleCache
from flask import Flask, Response, abort, request, session
from flask_limiter import Limiter
from flask_limiter.util import get_remote_address
from flask_session.cachelib import CacheLibSessionInterface

import accounts
import chat

CHAT_URL = os.environ["TIDINGS_URL"]
POLICY = f"default-src 'self'; connect-src 'self' {CHAT_URL}; frame-ancestors 'none'"

app = Flask(__name__, static_folder="../page", static_url_path="")
app.config.update(
    MAX_CONTENT_LENGTH=256 * 1024,
    PERMANENT_SESSION_LIFETIME=timedelta(hours=12),
    SESSION_REFRESH_EACH_REQUEST=False,
    SESSION_COOKIE_SAMESITE="Strict",
    SESSION_COOKIE_SECURE="APP_TLS_CERT" in os.environ,
)
sessions = CacheLibSessionInterface(client=SimpleCache(threshold=100_000))
app.session_interface = sessions
app.register_blueprint(chat.routes)
limiter = Limiter(get_remote_address, app=app, storage_uri="memory://")
limit_attempts = limiter.shared_limit("10/minute", scope="attempts")


@app.after_request
def add_headers(response: Response) -> Response:
    response.headers["Content-Security-Policy"] = POLICY
    response.headers["Cache-Control"] = "private, no-cache"
    return response


def credentials() -> tuple[str, str]:
    # Only JSON is accepted, which a form on another site cannot send.
    match request.get_json(silent=True):
        case {"user": str(user), "password": str(password)} if accounts.is_valid(user, password):
            return user, password
    abort(400)


def sign_in(user: str) -> tuple[str, int]:
    session.update(user=user, conversation=chat.join_lobby(user))
    # A session id from before the login may be known to somebody else.
    sessions.regenerate(session)
    return "", 204


@app.post("/signup")
@limit_attempts
def signup() -> tuple[str, int]:
    user, password = credentials()
    if not accounts.create(user, password):
        abort(409)
    return sign_in(user)


@app.post("/login")
@limit_attempts
def login() -> tuple[str, int]:
    user, password = credentials()
    if not accounts.has_password(user, password):
        abort(401)
    return sign_in(user)


@app.post("/logout")
def logout() -> tuple[str, int]:
    session.clear()
    return "", 204


@app.get("/me")
def me() -> dict[str, str]:
    if "user" not in session:
        abort(401)
    return {"user": session["user"], "url": CHAT_URL, "conversation": session["conversation"]}


@app.get("/")
def index() -> Response:
    return app.send_static_file("index.html")
