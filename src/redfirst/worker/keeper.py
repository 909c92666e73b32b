"""The parent of each trial on Linux: `keeper.py [ro:FOLDER | rw:FOLDER ...] -- COMMAND`.

It adopts the processes that the command leaves behind, even daemons, and kills them when the command ends. Where the
system lets it have mounts of its own, the `ro` folders are read-only for the command, apart from the `rw` ones in them.
"""

import ctypes
import os
import signal
import sys

if __package__:
    from redfirst.worker import janitor
else:
    import janitor  # type: ignore[import-not-found,no-redef]

PR_SET_CHILD_SUBREAPER = 36
CLONE_NEWNS, CLONE_NEWUSER = 0x20000, 0x10000000
MS_RDONLY, MS_REMOUNT, MS_BIND, MS_REC, MS_SLAVE = 1, 32, 0x1000, 0x4000, 0x80000
KEPT_FLAGS = 2 | 4 | 8
"""nosuid, nodev and noexec, which a user's own mount may not drop."""
CANNOT_RUN = 127


def _mount(libc: ctypes.CDLL, folder: str, flags: int) -> None:
    if libc.mount(os.fsencode(folder), os.fsencode(folder), None, ctypes.c_ulong(flags), None):
        raise OSError(ctypes.get_errno(), folder)


def _protect(libc: ctypes.CDLL, rules: list[str]) -> None:
    user, group = os.geteuid(), os.getegid()
    if libc.unshare(CLONE_NEWNS):
        if libc.unshare(CLONE_NEWUSER | CLONE_NEWNS):
            raise OSError(ctypes.get_errno(), "unshare")
        for name, text in (("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")):
            with open(f"/proc/self/{name}", "w") as file:
                file.write(text)
    _mount(libc, "/", MS_REC | MS_SLAVE)  # No mount of ours may show outside.
    for rule in sorted(rules, reverse=True):  # The writable ones first, so that the others take them along.
        kind, _, folder = rule.partition(":")
        if os.path.exists(folder):
            _mount(libc, folder, MS_BIND | MS_REC)
            if kind == "ro":
                _mount(libc, folder, MS_BIND | MS_REMOUNT | MS_RDONLY | os.statvfs(folder).f_flag & KEPT_FLAGS)
    os.chdir(os.getcwd())


def _start(libc: ctypes.CDLL, rules: list[str], command: list[str]) -> int:
    """A refusal may come halfway and leave the child without its user's id, so another child then goes without."""
    refusals, refused = os.pipe()
    if child := os.fork():
        os.close(refused)
        with open(refusals, "rb") as pipe:
            if not pipe.read():
                return child
        os.waitpid(child, 0)
        return _start(libc, [], command)
    try:
        if rules:
            _protect(libc, rules)
    except OSError:
        os.write(refused, b"!")
        os._exit(0)
    try:
        for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and the command would inherit that.
            signal.signal(number, signal.SIG_DFL)
        os.execvp(command[0], command)
    except OSError as error:
        print(f"error: {command[0]} cannot be run ({error.strerror})", file=sys.stderr, flush=True)
    os._exit(CANNOT_RUN)


def _main(words: list[str]) -> None:
    libc = ctypes.CDLL(None, use_errno=True)
    libc.prctl(PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    signal.signal(signal.SIGINT, lambda *_: None)
    child = _start(libc, words[: words.index("--")], words[words.index("--") + 1 :])
    while (ended := os.wait())[0] != child:
        pass
    janitor.kill_children(os.getpid())
    status = os.waitstatus_to_exitcode(ended[1])
    if status < 0:
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if -status != signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    os._exit(status)


if __name__ == "__main__":
    _main(sys.argv[1:])
