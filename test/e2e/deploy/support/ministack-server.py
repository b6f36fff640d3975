"""Serves MiniStack over TLS on a free loopback port, which it prints. Exits when stdin closes."""

import asyncio
import os
import socket
import sys

listener = socket.create_server(("127.0.0.1", 0))
port = listener.getsockname()[1]
# MiniStack reads its settings at import time.
os.environ.update(GATEWAY_PORT=str(port), AWS_ENDPOINT_URL=f"https://127.0.0.1:{port}")

from hypercorn.asyncio import serve
from hypercorn.config import Config
from ministack.app import app
from ministack.core import lambda_runtime

import ministack_patches

# MiniStack starts function processes with a filtered environment, which would drop the socket guards.
lambda_runtime._HOST_PROCESS_ENV += tuple(sys.argv[1:]) + ("AWS_ENDPOINT_URL",)

ministack_patches.accept_streaming_integrations()
ministack_patches.authorize_tag_requests_by_resource()
ministack_patches.add_nested_stack_cleanup_phase()

config = Config.from_mapping(
    bind=[f"fd://{listener.detach()}"],
    certfile=os.environ["MINISTACK_SSL_CERT"],
    keyfile=os.environ["MINISTACK_SSL_KEY"],
    alpn_protocols=["http/1.1"],
    # Closing a pooled connection could race with a client's next request.
    keep_alive_timeout=3600,
    keep_alive_max_requests=sys.maxsize,
)


async def wait_for_stdin_close() -> None:
    print(port, flush=True)
    await asyncio.to_thread(sys.stdin.read)
    lambda_runtime.reset()
    os._exit(0)


asyncio.run(serve(app, config, shutdown_trigger=wait_for_stdin_close))
