"""Runs a command inside the sandbox, with the proxy's Unix socket on a loopback port.

python bridge.py SOCKET PORT COMMAND...
"""

import socket
import subprocess
import sys
from contextlib import suppress
from threading import Thread


def pump(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


def relay(listener: socket.socket, path: str) -> None:
    while True:
        client, _ = listener.accept()
        proxy = socket.socket(socket.AF_UNIX)
        proxy.connect(path)
        for ends in ((client, proxy), (proxy, client)):
            Thread(target=pump, args=ends, daemon=True).start()


def main() -> None:
    path, port, *command = sys.argv[1:]
    listener = socket.create_server(("127.0.0.1", int(port)))
    Thread(target=relay, args=(listener, path), daemon=True).start()
    sys.exit(subprocess.call(command))


if __name__ == "__main__":
    main()
