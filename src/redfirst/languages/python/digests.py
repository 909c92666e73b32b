"""The digest of each input that a test can be seen to use. Child processes load this module, so it imports little."""

from redfirst.core.model import keys
from redfirst.core.model.signs import is_passing_variable, secret_digest
from redfirst.languages.python.analysis.outline import digest
from redfirst.languages.python.project import Project
from redfirst.languages.python.real import Real

CHUNK_BYTES = 1 << 24
# The shell and the runner change these by themselves.
PASSING_VARIABLES = ("PWD", "OLDPWD", "SHLVL", "_")
RUNNER_VARIABLES = ("PYTEST_", "REDFIRST_", "COV_CORE_")


def data_digest(filename: str) -> str:
    """It ends with the digest of the content. Before that stand the right to execute and a link's target."""
    found = Real.stat(filename)
    if found.st_mode & 0o170000 != 0o100000:
        raise OSError(f"{filename} is not a regular file")  # Reading a pipe would take a test's data.
    with Real.FileIO(filename) as file:
        chunks = [digest(file.read(min(CHUNK_BYTES, found.st_size))) for _ in range(0, found.st_size or 1, CHUNK_BYTES)]
    return _traits(filename) + (chunks[0] if len(chunks) == 1 else digest("".join(chunks).encode()))


def is_lasting_variable(name: str) -> bool:
    return name not in PASSING_VARIABLES and not name.startswith(RUNNER_VARIABLES)


def input_digest(project: Project, key: str) -> str:
    """For any key but a module's. Folders, paths and variables are as they were before any test could change them."""
    if keys.BEHAVIOUR.has(key):
        return digest(b"")
    if key == keys.ALL_VARIABLES:
        lasting = (name for name in project.variables if is_lasting_variable(name) and not is_passing_variable(name))
        return secret_digest(ascii(sorted((name, project.variables[name]) for name in lasting)))
    if keys.VARIABLE.has(key):
        value = project.variables.get(keys.VARIABLE.name_in(key))
        return "unset" if value is None else secret_digest(value)
    if keys.EXISTS.has(key):
        path = keys.EXISTS.name_in(key)
        return _traits(project.filename(path)) + digest(b"yes") if project.has(path) else digest(b"no")
    if key.endswith("/"):
        names = project.names_in(key[:-1])  # Tools keep making hidden files at the top.
        return digest(ascii(sorted(name for name in names if key != "./" or not name.startswith("."))).encode())
    return data_digest(project.filename(keys.TEXT.name_in(key)))


def _traits(filename: str) -> str:
    try:
        mode = Real.lstat(filename).st_mode
        link = f"link {digest(Real.readlink(filename.encode()))} " if mode & 0o170000 == 0o120000 else ""
        return link + ("program " if Real.stat(filename).st_mode & 0o170100 == 0o100100 else "")
    except (OSError, UnicodeError):
        return ""
