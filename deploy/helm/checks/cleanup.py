"""Removes a test's keyspace from the servers, which other tests go on using."""

import json
import os
import socket
import struct
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

from chart import Object, expect
from pod import PATIENCE_SECONDS

CQL_VERSION, CQL_ERROR, CQL_STARTUP, CQL_QUERY, CQL_ONE = 4, 0, 1, 7, 1


def connect(urls: str) -> socket.socket:
    first = urlsplit("//" + urls.split(",")[0].split("://")[-1])
    return socket.create_connection((first.hostname, first.port or 0), PATIENCE_SECONDS)


def delete_streams(urls: str, keyspace: str) -> None:
    with connect(urls) as server, server.makefile("rb") as replies:
        server.sendall(f'CONNECT {{"verbose": false}}\r\nSUB _INBOX.{keyspace} 1\r\n'.encode())

        def ask(subject: str, body: str = "") -> Object:
            server.sendall(f"PUB $JS.API.STREAM.{subject} _INBOX.{keyspace} {len(body)}\r\n{body}\r\n".encode())
            next(line for line in replies if line.startswith(b"MSG "))
            return dict(json.loads(replies.readline()))

        for name in ask("NAMES")["streams"] or []:
            if keyspace in name:
                expect(ask(f"DELETE.{name}").get("success"), f"cannot delete the stream {name}")


def drop_keyspace(addresses: str, keyspace: str) -> None:
    query = f"DROP KEYSPACE IF EXISTS {keyspace}".encode()
    frames = {
        CQL_STARTUP: struct.pack(">HH11sH5s", 1, 11, b"CQL_VERSION", 5, b"3.0.0"),
        CQL_QUERY: struct.pack(">I", len(query)) + query + struct.pack(">HB", CQL_ONE, 0),
    }
    with connect(addresses) as server, server.makefile("rb") as replies:
        for opcode, body in frames.items():
            server.sendall(struct.pack(">BBHBI", CQL_VERSION, 0, 0, opcode, len(body)) + body)
            answer, length = struct.unpack(">4xBI", replies.read(9))
            reply = replies.read(length)
            expect(answer != CQL_ERROR, f"cannot drop the keyspace {keyspace}: {reply!r}")


def drop_schema(url: str, schema: str) -> None:
    psql = Path(os.environ.get("TIDINGS_TEST_POSTGRES_BIN", ""), "psql")
    command = f"DROP SCHEMA IF EXISTS {schema} CASCADE"
    subprocess.run([psql, "--no-psqlrc", "--command", command, url], capture_output=True, check=True)
