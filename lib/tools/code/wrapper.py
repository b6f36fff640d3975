"""The Lambda handler of a Python tool. It calls the author's module under src/. protocol.ts defines its response."""

import base64
import contextlib
import dataclasses
import datetime
import decimal
import enum
import functools
import importlib.util
import inspect
import json
import logging
import math
import os
import pathlib
import re
import sys
import threading
import traceback
import uuid
from collections.abc import Collection, Mapping

# Slightly below Lambda's response limit, which also counts the envelope around the result.
MAX_RESULT_BYTES = 6_000_000
MAX_ERROR_LENGTH = 10_000

ROOT = pathlib.Path(__file__).parent
# A process that the code leaves running may hold the log's pipe open.
LOG_DRAIN_TIMEOUT_SECONDS = 1

log_pattern = None


def mask_text(text):
    return re.sub(log_pattern, "[secret]", text) if log_pattern else text


# On Lambda, `logging` does not write to descriptors 1 and 2.
format_record = logging.Handler.format
logging.Handler.format = lambda self, record: mask_text(format_record(self, record))


def copy_masked(source_fd, target_fd):
    options = {"encoding": "utf-8", "errors": "surrogateescape", "newline": "\n"}
    with open(source_fd, **options) as source, open(target_fd, "w", buffering=1, **options) as target:
        for line in source:
            target.write(mask_text(line))


@contextlib.contextmanager
def mask_descriptor(fd, stream):
    """Masks the output of this process and its children to `fd`. `stream`, its buffered writer, is flushed on exit."""
    original_fd = os.dup(fd)
    read_fd, write_fd = os.pipe()
    os.dup2(write_fd, fd)
    os.close(write_fd)
    copier = threading.Thread(target=copy_masked, args=(read_fd, os.dup(original_fd)), daemon=True)
    copier.start()
    try:
        yield
    finally:
        with contextlib.suppress(ValueError):
            stream.flush()
        os.dup2(original_fd, fd)
        os.close(original_fd)
        copier.join(LOG_DRAIN_TIMEOUT_SECONDS)


def handler(event, _lambda_context):
    global log_pattern
    os.environ.update(event["env"])
    log_pattern = event.get("logPattern")
    if not log_pattern:
        return invoke_tool(event)
    with mask_descriptor(1, sys.stdout), mask_descriptor(2, sys.stderr):
        return invoke_tool(event)


def invoke_tool(event):
    try:
        tool_handler = load_handler()
    except Exception as error:
        return {"error": f"The code failed to load. {report_error(error)}"}
    try:
        result = call_handler(tool_handler, event["args"], event["context"])
    except MemoryError:
        raise SystemExit("The code ran out of memory.")
    except Exception as error:
        return {"error": report_error(error)}
    return build_response(result)


@functools.lru_cache(maxsize=None)
def load_handler():
    path = ROOT / "src" / (ROOT / "stepagent_entry.txt").read_text(encoding="utf-8")
    sys.path.insert(0, str(path.parent))
    spec = importlib.util.spec_from_file_location("stepagent_tool", path)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.handler


def call_handler(tool_handler, args, context):
    try:
        inspect.signature(tool_handler).bind(args, context)
        arguments = (args, context)
    except TypeError:
        arguments = (args,)
    result = tool_handler(*arguments)
    if not inspect.iscoroutine(result):
        return result

    import asyncio  # Imported here, since it is slow to load and rarely needed.

    return asyncio.run(result)


def report_error(error):
    traceback.print_exc()
    return to_json(mask_text(f"{type(error).__name__}: {error}")[:MAX_ERROR_LENGTH])


def build_response(value):
    try:
        result = to_json(value)
        byte_count = len(json.dumps(result, ensure_ascii=False).encode())
    except Exception as error:
        return {"undelivered": f"it is not JSON. {report_error(error)}"}
    if byte_count > MAX_RESULT_BYTES:
        return {"undelivered": f"it is {byte_count} bytes, and the limit is 6 MB."}
    return {"result": result}


def to_json(value):
    if isinstance(value, enum.Enum):
        return to_json(value.value)
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str):
        return value.encode(errors="replace").decode()
    if isinstance(value, int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, decimal.Decimal):
        if not value.is_finite():
            return None
        if value == value.to_integral_value() and value.adjusted() <= sys.float_info.max_10_exp:
            return int(value)
        return float(value) if decimal.Decimal(repr(float(value))) == value else str(value)
    if isinstance(value, (datetime.date, datetime.time)):
        return value.isoformat()
    if isinstance(value, (bytes, bytearray, memoryview)):
        return base64.b64encode(value).decode()
    if isinstance(value, (uuid.UUID, pathlib.PurePath, datetime.timedelta)):
        return str(value)
    if dataclasses.is_dataclass(value):
        return to_json(dataclasses.asdict(value))
    if isinstance(value, Mapping):
        return {to_json(key): to_json(item) for key, item in value.items()}
    if isinstance(value, Collection):
        return [to_json(item) for item in value]
    raise TypeError(f"A value of type {type(value).__name__} has no JSON form.")
