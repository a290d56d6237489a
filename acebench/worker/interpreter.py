"""Describes the Python that runs it. It needs only the standard library, so any can run it."""

import contextlib
import functools
import importlib.metadata
import importlib.util
import json
import os
import sys


def describe() -> dict[str, object]:
    return {
        "version": ".".join(map(str, sys.version_info[:3])),
        "tag": sys.implementation.cache_tag,
        "prefix": sys.prefix,
        "base_prefix": sys.base_prefix,
        "path": [*map(os.path.realpath, sys.path), *_editable_roots()],
    }


@functools.cache
def _editable_roots() -> list[str]:
    """`pip install -e` may add an import hook for a package, and no folder to `sys.path`."""
    roots = []
    for distribution in importlib.metadata.distributions():
        with contextlib.suppress(ValueError, KeyError, ImportError):
            if json.loads(distribution.read_text("direct_url.json") or "")["dir_info"]["editable"]:
                for name in (distribution.read_text("top_level.txt") or "").split():
                    spec = importlib.util.find_spec(name)
                    if spec and spec.origin:
                        module = os.path.realpath(spec.origin).removesuffix("/__init__.py")
                        roots.append(os.path.dirname(module))
    return roots


if __name__ == "__main__":
    print(json.dumps(describe()))
