"""What a confined process may read besides its own folder."""

import glob
import os
from collections.abc import Collection, Iterable
from pathlib import Path

import attrs

from acebench.worker.confinement import Grants

SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store", "/gnu/store")
_SETTINGS = ["ld.so.*", "alternatives", "os-release", "debian_version", "localtime", "timezone"]
_SETTINGS += ["passwd", "group", "nsswitch.conf", "hosts", "host.conf", "resolv.conf", "gai.conf"]
_SETTINGS += ["ssl/certs", "ssl/openssl.cnf", "pki/tls/certs", "pki/ca-trust", "crypto-policies"]
_SETTINGS += ["mime.types", "fonts", "python3*", "java*"]
_HARDWARE = [f"/proc/{name}" for name in ("cpuinfo", "meminfo", "stat", "sys", "version", "driver")]
_HARDWARE += ["/sys/devices/system", "/sys/fs/cgroup", "/sys/kernel/mm"]
_DEVICES = ["null", "zero", "random", "urandom", "shm", "nvidia*"]
_PLAIN_DEVICES = ("/dev/null", "/dev/zero", "/dev/random", "/dev/urandom")
_USR = ("bin", "lib", "lib64", "local/lib", "share/zoneinfo")  # the rest may hold a user's data


def model_cache() -> str:
    """Where the Hugging Face libraries keep models, beside datasets."""
    usual = os.path.join(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "huggingface")
    hub = os.environ.get("HF_HUB_CACHE") or os.path.join(os.environ.get("HF_HOME") or usual, "hub")
    return os.path.realpath(os.path.expanduser(hub))


def system_files() -> list[str]:
    """The system's libraries and programs, what they read as they start, and pretrained models."""
    settings = (path for pattern in _SETTINGS for path in glob.glob(f"/etc/{pattern}"))
    libraries = filter(os.path.isabs, os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep))
    models = glob.glob(os.path.join(glob.escape(model_cache()), "models--*"))
    return [*SYSTEM, *settings, *_HARDWARE, *libraries, *models]


def grants_for(own: str, readable: Iterable[str], withheld: Collection[str]) -> Grants:
    """Landlock cannot leave one path out of a folder, so that is granted piece by piece."""
    holders = {str(folder) for path in withheld for folder in Path(path).parents}
    whole, listable = [], []
    queue = list(dict.fromkeys(map(os.path.realpath, readable)))
    seen = set(queue)
    for path in queue:  # it grows as it is read
        if path in withheld or not os.path.exists(path):
            continue
        if path not in holders:
            whole.append(path)
        elif os.access(path, os.R_OK):
            listable.append(path)
            inner = [entry.path for entry in os.scandir(path) if not entry.is_symlink()]
            queue += [entry for entry in inner if entry not in seen]
            seen.update(inner)
    devices = (path for pattern in _DEVICES for path in glob.glob(f"/dev/{pattern}"))
    return Grants(
        readable=tuple(whole), listable=tuple(listable), writable=(own,), devices=tuple(devices)
    )


def least_system_files() -> list[str]:
    """Those that any program needs."""
    files = [path for path in system_files() if path != "/usr" and "/models--" not in path]
    return files + [os.path.join("/usr", name) for name in _USR]


def strict_grants(own: str, readable: Iterable[str], withheld: Collection[str]) -> Grants:
    """For a process that acts on a model's text. It has no use for the user's working folder."""
    grants = grants_for(own, readable, {*withheld, os.getcwd()})
    return attrs.evolve(grants, devices=_PLAIN_DEVICES, stranger=True, connects=False)
