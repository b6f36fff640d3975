import sys
from pathlib import Path

import jinja2
import markupsafe


def handler(args, context):
    return {
        "html": jinja2.Template("<h1>{{ title }}</h1>", autoescape=True).render(args),
        "nativeModules": [path.name for path in Path(markupsafe.__file__).parent.glob("*.so")],
        "hasSocketGuard": "loopback_only" in sys.modules,
    }
