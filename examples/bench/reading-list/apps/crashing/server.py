"""Wrong on purpose: the port is passed as text, so the server stops at once."""

import os
from http.server import HTTPServer, SimpleHTTPRequestHandler

HTTPServer(("127.0.0.1", os.environ["PORT"]), SimpleHTTPRequestHandler).serve_forever()
