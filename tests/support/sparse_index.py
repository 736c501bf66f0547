"""The test registry's index over HTTP, so that cargo caches it as it does that of crates.io."""

import json
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer


class Handler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        self.server.asked.append(self.path)

    def send_head(self):
        if self.server.is_down:
            return self.send_error(503)
        # Its times are in whole seconds, so a change within one would go unseen.
        del self.headers["If-Modified-Since"]
        return super().send_head()


@contextmanager
def serve(registry, cargo_home, env):
    index = registry.folder / "index"
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=index))
    server.asked, server.url = [], f"sparse+http://127.0.0.1:{server.server_port}/"
    server.is_down = False
    (index / "config.json").write_text(json.dumps({"dl": "http://127.0.0.1/none"}))
    (cargo_home / "config.toml").write_text(
        f'source.crates-io.replace-with = "mirror"\nregistries.mirror.index = "{server.url}"\n'
    )
    env |= {"no_proxy": "127.0.0.1", "CARGO_NET_RETRY": "0"}
    threading.Thread(target=partial(server.serve_forever, 0.01), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()
