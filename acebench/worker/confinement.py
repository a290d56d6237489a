"""Having Linux hold this process, and all that it starts, to an allow list.

Landlock confines files and TCP ports. It knows nothing of other sockets, so seccomp refuses those.
"""

import contextlib
import errno
import functools
import importlib
import os
import socket
import sys
from typing import Any

import attrs

_LEAST_ABI = 4  # Linux 6.7: the first to confine the network
_TYPE_BITS = 0xF  # the rest of a socket's type are flags
_MSG_FASTOPEN = 0x20000000  # connects with no call to `connect`
_IO_URING = ("io_uring_setup", "io_uring_enter", "io_uring_register")  # would go round seccomp
# Landlock lets these change any file of the user's, or take a process out of its group.
_UNCONFINED: list[str | int] = ["chmod", "fchmod", "fchmodat"]
_UNCONFINED += ["chown", "fchown", "lchown", "fchownat"]
_UNCONFINED += ["utime", "utimes", "futimesat", "utimensat", "setsid", "setpgid"]
_UNCONFINED += [f"{how}{what}xattr" for how in ("", "l", "f") for what in ("set", "remove")]
# fchmodat2, setxattrat, removexattrat and file_setattr, which libseccomp may be too old to name.
_UNCONFINED += [452, 463, 466, 469]


@attrs.frozen(kw_only=True)
class Grants:
    """A folder stands for all that is in it. What is `readable` may be run, if `programs` may.

    For a `stranger`'s code, calls that would change a file's mode, owner or times do nothing.
    A process that `connects` may reach one TCP port, and one that `listens` may serve it too.
    """

    readable: tuple[str, ...]
    listable: tuple[str, ...]
    writable: tuple[str, ...]
    devices: tuple[str, ...]
    programs: bool = True
    stranger: bool = False
    connects: bool = True
    listens: bool = False


@functools.cache
def why_unavailable() -> str | None:
    """Why this system has no sandbox, or None if it has one."""
    if sys.platform != "linux":
        return "the sandbox needs Linux"
    landlock = importlib.import_module("py_landlock")
    try:
        version = landlock.get_abi_version()
    except (landlock.LandlockError, OSError):
        return "this kernel has Landlock switched off"
    if version < _LEAST_ABI:
        return "this kernel cannot confine the network, which needs Linux 6.7"
    try:
        importlib.import_module("pyseccomp")
    except (RuntimeError, OSError, AttributeError):
        return "the system's libseccomp is missing"
    return None


def confine(grants: Grants, port: int) -> None:
    """Of the network, at most this TCP `port` is left. Call it before there is a second thread."""
    _confine_files(grants, port)
    _confine_calls(grants)


def _confine_files(grants: Grants, port: int) -> None:
    from py_landlock import AccessFs, AccessNet, Landlock, PathError

    read = AccessFs.READ_FILE | (AccessFs.EXECUTE if grants.programs else 0)
    write = AccessFs.WRITE_FILE | AccessFs.TRUNCATE
    arrange = AccessFs.MAKE_REG | AccessFs.MAKE_DIR | AccessFs.MAKE_SYM | AccessFs.MAKE_FIFO
    arrange |= AccessFs.REMOVE_FILE | AccessFs.REMOVE_DIR | AccessFs.REFER
    semaphores = AccessFs.MAKE_REG | AccessFs.REMOVE_FILE
    rules = Landlock(strict=False)

    def allow(paths: tuple[str, ...], on_a_file: AccessFs, in_a_folder: AccessFs) -> None:
        for path in paths:
            access = on_a_file | in_a_folder if os.path.isdir(path) else on_a_file
            with contextlib.suppress(
                PathError, PermissionError
            ):  # systems differ in what they have
                rules.add_path_rule(path, access=access)

    allow(grants.readable, read, AccessFs.READ_DIR)
    allow(grants.listable, AccessFs(0), AccessFs.READ_DIR)
    allow(grants.writable, read | write, AccessFs.READ_DIR | arrange)
    allow(grants.devices, AccessFs.READ_FILE | write | AccessFs.IOCTL_DEV, semaphores)
    if grants.connects:
        rules.add_net_rule(port, access=AccessNet.CONNECT_TCP)
    if grants.listens:
        rules.add_net_rule(port, access=AccessNet.BIND_TCP)
    rules.apply()


def _confine_calls(grants: Grants) -> None:
    import pyseccomp as seccomp

    rules = seccomp.SyscallFilter(seccomp.ALLOW)

    def answer(code: int, call: str | int, *conditions: Any) -> None:
        is_known = isinstance(call, int) or seccomp.resolve_syscall(seccomp.Arch.NATIVE, call) >= 0
        if is_known:  # processors differ in the calls that they have
            rules.add_rule(seccomp.ERRNO(code), call, *conditions)

    refuse = functools.partial(answer, errno.EACCES)
    for family in set(range(socket.AF_INET6)) - {socket.AF_INET}:
        refuse("socket", seccomp.Arg(0, seccomp.EQ, family))
    refuse("socket", seccomp.Arg(0, seccomp.GT, socket.AF_INET6))
    for kind in set(range(_TYPE_BITS + 1)) - {socket.SOCK_STREAM}:
        refuse("socket", seccomp.Arg(1, seccomp.MASKED_EQ, _TYPE_BITS, kind))
        refuse("socketpair", seccomp.Arg(1, seccomp.MASKED_EQ, _TYPE_BITS, kind))
    refuse("socket", seccomp.Arg(2, seccomp.GT, socket.IPPROTO_TCP))
    for call, position in (("sendto", 3), ("sendmsg", 2), ("sendmmsg", 3)):
        refuse(call, seccomp.Arg(position, seccomp.MASKED_EQ, _MSG_FASTOPEN, _MSG_FASTOPEN))
    for call in _IO_URING:
        refuse(call)
    if not grants.listens:
        refuse("listen")
    if grants.stranger:
        for unconfined in _UNCONFINED:
            answer(0, unconfined)
    rules.load()
