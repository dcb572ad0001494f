"""Opening the socket of a command that serves."""

import socket

from osprey_env.support.checks import whole_number
from osprey_env.support.files import reading


def listen(host: str, port: int) -> socket.socket:
    """Listen, and print the address, which has the true port if `port` is 0."""
    address, is_v6 = (host, whole_number("port", port, 0, 65535)), ":" in host
    with reading(f"{host} port {port}", "listen on"):
        listener = socket.create_server(
            address, family=socket.AF_INET6 if is_v6 else socket.AF_INET
        )
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Connections inherit this.
    shown = f"[{host}]" if is_v6 else host
    print(f"Osprey is at http://{shown}:{listener.getsockname()[1]}/ until Ctrl-C.", flush=True)
    return listener
