"""A real `fairtrial view`, and plain requests to it."""

import json
from http.client import HTTPConnection
from urllib.parse import urlsplit


class Viewer:
    def __init__(self, fairtrial):
        self.process = fairtrial.spawn("view")
        line = self.process.stdout.readline()
        assert line, self.process.stderr.read()
        self.url = line.split()[-1]
        self.port, self.query = urlsplit(self.url).port, urlsplit(self.url).query

    def at(self, *path):
        return f"{self.url}#/{'/'.join(path)}"

    def request(self, path, *, body=None, query=None, headers=None):
        """`query` takes the place of the token. The answer's bytes are in `.content`."""
        connection = HTTPConnection("127.0.0.1", self.port)
        target = f"{path}{'&' if '?' in path else '?'}{self.query if query is None else query}"
        method, content = ("GET", None) if body is None else ("POST", json.dumps(body))
        try:
            connection.request(method, target, content, headers or {})
            response = connection.getresponse()
            response.content = response.read()
        finally:
            connection.close()
        return response

    def json(self, path, **options):
        response = self.request(path, **options)
        assert response.status == 200, response.content
        return json.loads(response.content)
