"""A schema registry on loopback, speaking the parts of the REST API that clients use."""

import base64
import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit


class LocalRegistry:
    def __init__(self):
        self.schemas = []
        self.subjects = {}
        self.compiled = {}
        """The FileDescriptorProto for each Protobuf text, which a real registry compiles."""
        self.frozen = set()
        """Subjects that reject any new schema as incompatible."""
        self.status = None
        """When set, every request gets this status and an HTML page."""
        self.requests = 0
        registry = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                status, answer = registry._answer(self.path, json.loads(body) if body else None)
                content = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
                self.send_response(status)
                self.send_header("Content-Length", str(len(content)))
                self.end_headers()
                self.wfile.write(content)

            do_POST = do_GET

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.settings = {"url": self.url, "max.retries": 0}
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        self._server.shutdown()
        self._server.server_close()

    def add(self, subject, schema, kind="AVRO", **more):
        """Returns the five bytes that name the schema in a record."""
        text = schema if isinstance(schema, str) else json.dumps(schema)
        found = self._register(subject, {"schema": text, "schemaType": kind, **more})
        return b"\0" + found["id"].to_bytes(4)

    def guid_of(self, reference):
        return b"\1" + uuid.UUID(self.schemas[int.from_bytes(reference) - 1]["guid"]).bytes

    def _register(self, subject, body):
        found = next((s for s in self.schemas if s["schema"] == body["schema"]), None)
        if not found:
            found = {**body, "id": len(self.schemas) + 1, "guid": str(uuid.uuid4())}
            self.schemas.append(found)
        if found not in self.subjects.setdefault(subject, []):
            self.subjects[subject].append(found)
        return found

    def _answer(self, target, body):
        self.requests += 1
        if self.status:
            return self.status, b"<html>not now</html>"
        url = urlsplit(target)
        serialized = parse_qs(url.query).get("format") == ["serialized"]
        match [unquote(part) for part in url.path.strip("/").split("/")]:
            case ["schemas", "ids" | "guids", name]:
                for schema in self.schemas:
                    if name in (str(schema["id"]), schema["guid"]):
                        return 200, self._shown(schema, serialized)
                return 404, {"error_code": 40403, "message": f"Schema {name} not found"}
            case ["subjects", subject, "versions"] if body:
                known = [schema["schema"] for schema in self.subjects.get(subject, ())]
                if subject in self.frozen and body["schema"] not in known:
                    return 409, {"error_code": 409, "message": "Schema is incompatible"}
                return 200, {"id": self._register(subject, body)["id"]}
            case ["subjects", subject, "versions", version] if subject in self.subjects:
                versions = self.subjects[subject]
                number = len(versions) if version == "latest" else int(version)
                shown = self._shown(versions[number - 1], serialized)
                return 200, {**shown, "subject": subject, "version": number}
            case ["subjects", subject, *_]:
                return 404, {"error_code": 40401, "message": f"Subject '{subject}' not found."}
        return 404, {"error_code": 404, "message": "HTTP 404 Not Found"}

    def _shown(self, schema, serialized):
        if serialized and (file := self.compiled.get(schema["schema"])):
            return {**schema, "schema": base64.b64encode(file.SerializeToString()).decode()}
        return schema
