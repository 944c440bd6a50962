"""How the app is served. Sessions are kept in memory, so there is one process."""

import os

wsgi_app = "app:app"
bind = os.environ["APP_LISTEN"]
certfile = os.environ.get("APP_TLS_CERT")
keyfile = os.environ.get("APP_TLS_KEY")
workers = 1
threads = 8
control_socket_disable = True
# Ctrl-C can otherwise take 30 seconds.
graceful_timeout = 5
