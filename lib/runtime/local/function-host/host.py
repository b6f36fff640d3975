"""Emulates Lambda's Python runtime for one call: reads the event from stdin, writes the response to descriptor 3."""

import importlib
import json
import os
import sys
import traceback


def report_failure(error_type, error):
    traceback.print_exc()
    return {"failure": {"errorType": error_type, "errorMessage": str(error)}}


def invoke_handler(event):
    module_name, handler_name = sys.argv[1].rsplit(".", 1)
    try:
        handler = getattr(importlib.import_module(module_name), handler_name)
    except Exception as error:
        return report_failure("Runtime.ImportModuleError", error)
    try:
        return {"result": handler(event, None)}
    except Exception as error:
        return report_failure(type(error).__name__, error)


os.set_inheritable(3, False)
sys.path[0] = os.getcwd()
response = json.dumps(invoke_handler(json.load(sys.stdin)), ensure_ascii=False, allow_nan=False)
with open(3, "w", encoding="utf-8") as response_pipe:
    response_pipe.write(response)
# Lambda does not wait for threads that a handler leaves running.
os._exit(0)
