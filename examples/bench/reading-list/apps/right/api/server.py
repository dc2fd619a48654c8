"""The back end. Any path gives the list of books, and PUT first stores one."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

books = {}


class Books(BaseHTTPRequestHandler):
    def do_GET(self):
        body = json.dumps(list(books.values())).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_PUT(self):
        book = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        books[book["title"]] = book
        self.do_GET()


ThreadingHTTPServer(("127.0.0.1", 8080), Books).serve_forever()
