"""Rejects DNS lookups and connections for non-loopback hosts. Must be imported before moto."""

import sys


def reject_remote_hosts(event, args):
    if event == "socket.getaddrinfo":
        host = args[0]
    elif event == "socket.connect":
        host = args[1][0]
    else:
        return
    if host not in ("127.0.0.1", "::1", "localhost"):
        raise OSError(f"Tests may connect only to loopback addresses, not to {host}")


sys.addaudithook(reject_remote_hosts)
