"""The digest of each input that a test can be seen to use. Child processes load this module, so it imports little."""

from redfirst.languages.python import keys
from redfirst.languages.python.analysis.outline import digest
from redfirst.languages.python.project import Project
from redfirst.languages.python.real import Real, read

# Of a larger data file, only this much is compared.
MAX_DATA_BYTES = 1 << 24


def data_digest(filename: str) -> str:
    found = Real.stat(filename)
    if found.st_mode & 0o170000 != 0o100000:
        raise OSError(f"{filename} is not a regular file")  # Reading a pipe would take a test's data.
    return digest(read(filename, min(MAX_DATA_BYTES, found.st_size)))


def input_digest(project: Project, key: str) -> str:
    """For any key but a module's. Folders and paths are as the scan saw them, before any test could change them."""
    if key.startswith(keys.HABIT):
        return digest(b"")
    if key.startswith(keys.EXISTS):
        return digest(b"yes" if project.has(key.removeprefix(keys.EXISTS)) else b"no")
    if key.endswith("/"):
        return digest(ascii(sorted(name for name in project.names_in(key[:-1]) if not name.startswith("."))).encode())
    return data_digest(project.filename(key.removeprefix(keys.TEXT)))
