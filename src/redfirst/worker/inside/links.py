"""A copy only links to what is large. Before anything there is changed, the way to it is copied after all."""

import os


def make_own(copy: str, path: str) -> None:
    """Replace each link out of the `copy` on the way to `path`: a file's by a copy, a folder's by a folder of links."""
    place = copy
    for name in os.path.relpath(path, copy).split(os.sep):
        place = os.path.join(place, name)
        if not os.path.islink(place):
            continue
        real = os.path.realpath(place)
        if (real + os.sep).startswith(copy + os.sep):
            place = real
        elif os.path.isdir(real):
            os.unlink(place)
            os.mkdir(place)
            for inner in os.listdir(real):
                os.symlink(os.path.join(real, inner), os.path.join(place, inner))
        elif os.path.isfile(real):
            import shutil

            os.unlink(place)
            shutil.copy2(real, place)
