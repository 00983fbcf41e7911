"""A mail server on loopback that keeps what it is sent."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from email import message_from_bytes, policy
from email.message import Message
from socketserver import StreamRequestHandler, ThreadingTCPServer


@contextmanager
def mail_server() -> Iterator[tuple[int, list[Message]]]:
    """Gives its port, and the list to which it adds each message."""
    messages: list[Message] = []

    class Session(StreamRequestHandler):
        def handle(self) -> None:
            self.wfile.write(b"220 ready\r\n")
            for line in self.rfile:
                if line.upper().startswith(b"DATA"):
                    self.wfile.write(b"354 go on\r\n")
                    text = b"".join(iter(lambda: self.rfile.readline() or b".\r\n", b".\r\n"))
                    messages.append(message_from_bytes(text, policy=policy.default))
                self.wfile.write(b"221 bye\r\n" if line.upper().startswith(b"QUIT") else b"250 ok\r\n")

    with ThreadingTCPServer(("127.0.0.1", 0), Session) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.server_address[1], messages
        finally:
            server.shutdown()
