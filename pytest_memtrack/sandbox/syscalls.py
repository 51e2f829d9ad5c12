"""Linux's numbers for the system calls that the sandbox holds, and a way to make one."""

from __future__ import annotations

import ctypes
import os
import platform
from functools import cache
from typing import Any

# The number on x86-64, then on ARM64, which has only the newer forms.
_NUMBERS: dict[str, tuple[int, int | None]] = {
    "open": (2, None),
    "creat": (85, None),
    "openat": (257, 56),
    "stat": (4, None),
    "lstat": (6, None),
    "newfstatat": (262, 79),
    "statx": (332, 291),
    "statfs": (137, 43),
    "access": (21, None),
    "faccessat": (269, 48),
    "faccessat2": (439, 439),
    "readlink": (89, None),
    "readlinkat": (267, 78),
    "getxattr": (191, 8),
    "lgetxattr": (192, 9),
    "listxattr": (194, 11),
    "llistxattr": (195, 12),
    "getcwd": (79, 17),
    "chdir": (80, 49),
    "fchdir": (81, 50),
    "execve": (59, 221),
    "truncate": (76, 45),
    "mkdir": (83, None),
    "mkdirat": (258, 34),
    "mknod": (133, None),
    "mknodat": (259, 33),
    "rmdir": (84, None),
    "unlink": (87, None),
    "unlinkat": (263, 35),
    "rename": (82, None),
    "renameat": (264, 38),
    "renameat2": (316, 276),
    "link": (86, None),
    "linkat": (265, 37),
    "symlink": (88, None),
    "symlinkat": (266, 36),
    "chmod": (90, None),
    "fchmod": (91, 52),
    "fchmodat": (268, 53),
    "chown": (92, None),
    "fchown": (93, 55),
    "lchown": (94, None),
    "fchownat": (260, 54),
    "utimensat": (280, 88),
    "setxattr": (188, 5),
    "lsetxattr": (189, 6),
    "fsetxattr": (190, 7),
    "removexattr": (197, 14),
    "lremovexattr": (198, 15),
    "fremovexattr": (199, 16),
    "bind": (49, 200),
    "connect": (42, 203),
    "sendto": (44, 206),
    "sendmsg": (46, 211),
    "sendmmsg": (307, 269),
    "rt_sigaction": (13, 134),
    "seccomp": (317, 277),
    "landlock_create_ruleset": (444, 444),
    "landlock_add_rule": (445, 445),
    "landlock_restrict_self": (446, 446),
    "utime": (132, None),
    "utimes": (235, None),
    "futimesat": (261, None),
    "io_uring_setup": (425, 425),
    "openat2": (437, 437),
    "fchmodat2": (452, 452),
    "setxattrat": (463, 463),
    "removexattrat": (466, 466),
    "file_setattr": (469, 469),
}
# Other ways to do what is held. They fail as on an older kernel, and libraries then use the held ones.
UNAVAILABLE = (
    *("utime", "utimes", "futimesat", "io_uring_setup", "openat2"),
    *("fchmodat2", "setxattrat", "removexattrat", "file_setattr"),
)
MACHINES = ("x86_64", "aarch64")
_ARM = platform.machine() == "aarch64"
NUMBER = {name: number for name, both in _NUMBERS.items() if (number := both[_ARM]) is not None}
AUDIT_ARCH = 0xC00000B7 if _ARM else 0xC000003E
STAT_BYTES = 128 if _ARM else 144

AT_FDCWD, AT_SYMLINK_NOFOLLOW, AT_REMOVEDIR, AT_SYMLINK_FOLLOW, AT_EMPTY_PATH = -100, 256, 512, 1024, 4096
_MFD_CLOEXEC = 1


@cache
def libc() -> Any:
    return ctypes.CDLL(None, use_errno=True)


def checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def syscall(name: str, *arguments: object) -> int:
    words = (ctypes.c_long(each) if isinstance(each, int) else each for each in (NUMBER[name], *arguments))
    return checked(libc().syscall(*words))


def memory_file(name: str) -> int:
    """The descriptor of a new file in memory. conda's Python has no `os.memfd_create`."""
    return checked(libc().memfd_create(name.encode(), _MFD_CLOEXEC))
