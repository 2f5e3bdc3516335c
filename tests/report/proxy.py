"""A reverse proxy on loopback that ends TLS and strips a path prefix."""

import ssl
import subprocess
import threading
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_SELF_SIGNED = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=127.0.0.1"


@contextmanager
def tls_proxy(port, prefix, folder):
    """Gives the address under which the server on `port` appears."""

    class Forward(BaseHTTPRequestHandler):
        def handle(self):
            with suppress(OSError):  # a browser hangs up once on a certificate that it doubts
                super().handle()

        def forward(self):
            if not self.path.startswith(f"{prefix}/"):
                self.send_error(404)
                return
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            with closing(HTTPConnection("127.0.0.1", port)) as server:
                server.request(self.command, self.path.removeprefix(prefix), body, self.headers)
                answer = server.getresponse()
                self.send_response_only(answer.status)
                for name, value in answer.getheaders():
                    if name.lower() != "transfer-encoding":
                        self.send_header(name, value)
                self.end_headers()
                self.wfile.write(answer.read())

        do_GET = do_POST = do_PATCH = do_DELETE = forward

    certificate, key = folder / "proxy.crt", folder / "proxy.key"
    command = ["openssl", *_SELF_SIGNED.split(), "-out", certificate, "-keyout", key]
    subprocess.run(command, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with ThreadingHTTPServer(("127.0.0.1", 0), Forward) as proxy:
        proxy.socket = tls.wrap_socket(proxy.socket, True, do_handshake_on_connect=False)
        threading.Thread(target=proxy.serve_forever, args=(0.05,)).start()
        try:
            yield f"https://127.0.0.1:{proxy.server_port}{prefix}/"
        finally:
            proxy.shutdown()
