"""Servers on loopback that stand in for those which receive alerts."""

import email
import email.policy
import json
import socketserver
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler


@contextmanager
def _serving(handler):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), handler) as server:
        server.daemon_threads, server.port, server.closing = True, server.server_address[1], threading.Event()
        server.heard, server.took = [], []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()


@contextmanager
def http(answer=lambda body: 200):
    """``answer`` gives a status, a status with its Retry-After, or "trickle" for a byte at a time."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.heard.append((self.path, self.headers, body))
            if (given := answer(body)) == "trickle":
                for byte in b"HTTP/1.1 200 OK\r\nX-Padding: " + b"." * 1000:
                    if not server.closing.wait(0.05):
                        self.wfile.write(bytes([byte]))
                return
            status, pause = given if isinstance(given, tuple) else (given, "0")
            server.took += [body] * (status < 300)
            self.wfile.write(f"HTTP/1.0 {status} Status\r\nRetry-After: {pause}\r\nContent-Length: 0\r\n\r\n".encode())

    with _serving(Handler) as server:
        server.url = f"http://127.0.0.1:{server.port}/hooks/T0P-SECRET"
        yield server


@contextmanager
def pagerduty():
    """Keeps the ``open`` alerts by key, and answers 400 to what breaks the rules of the Events API v2.

    Those are from reference/events-v2/openapiv3.json in PagerDuty/api-schema, and the limits from "Send an Alert
    Event" in PagerDuty/developer-docs.
    """

    def answer(event):
        if not _is_event(event):
            return 400
        if event["event_action"] == "trigger":
            server.open[event["dedup_key"]] = event["payload"]
        else:
            server.open.pop(event["dedup_key"], None)
        return 202

    with http(answer) as server:
        server.open = {}
        yield server


def _is_event(event):
    def fits(values, needed, optional):
        kinds = needed | optional
        return needed.keys() <= values.keys() and all(type(values[key]) is kinds.get(key) for key in values)

    needed = dict.fromkeys(("routing_key", "event_action", "dedup_key"), str)
    if not fits(event, needed, {"payload": dict, "client": str, "client_url": str, "links": list, "images": list}):
        return False
    if len(event["routing_key"]) != 32 or len(event["dedup_key"]) > 255 or len(json.dumps(event)) > 512_000:
        return False
    if event["event_action"] != "trigger":
        return event["event_action"] in ("acknowledge", "resolve")
    payload, optional = event.get("payload", {}), dict.fromkeys(("timestamp", "component", "group", "class"), str)
    return (
        fits(payload, dict.fromkeys(("summary", "source", "severity"), str), optional | {"custom_details": dict})
        and payload["severity"] in ("critical", "error", "warning", "info")
        and 0 < len(payload["summary"]) <= 1024
        and all(fits(link, {"href": str}, {"text": str}) for link in event.get("links", []))
    )


@contextmanager
def mail():
    """As much of SMTP as one message needs."""

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            self.wfile.write(b"220 here\r\n")
            for line in self.rfile:
                if line.upper().startswith(b"DATA"):
                    self.wfile.write(b"354 go on\r\n")
                    text = b"".join(iter(self.rfile.readline, b".\r\n"))
                    server.took.append(email.message_from_bytes(text, policy=email.policy.default))
                self.wfile.write(b"221 bye\r\n" if line.upper().startswith(b"QUIT") else b"250 ok\r\n")

    with _serving(Handler) as server:
        yield server
