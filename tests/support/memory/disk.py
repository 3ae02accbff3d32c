"""Files and folders that ignore letter case, as Windows' do."""

import fnmatch
import hashlib


class Refusal(Exception):
    """What a script would throw."""


def parent(path):
    return path.rpartition("\\")[0]


def name_of(path):
    return path.rpartition("\\")[2]


class Disk:
    def __init__(self):
        # By lower-case path: a file's bytes and the time of its last write, and a folder's entries as they are spelt.
        self._files, self._folders = {}, {"c:": {}}
        self._clock = 0
        # Lower-case paths: junctions, files that a program holds open, and folders that any user may write to.
        self.links, self.held, self.open_to_all = set(), set(), set()

    def is_file(self, path):
        return path.lower() in self._files

    def is_folder(self, path):
        return path.lower().rstrip("\\") in self._folders

    def read(self, path):
        return self._files[path.lower()][0] if self.is_file(path) else None

    def text(self, path):
        return self.read(path).decode(errors="replace") if self.is_file(path) else None

    def sha256(self, path):
        return hashlib.sha256(self.read(path)).hexdigest() if self.is_file(path) else None

    def stamp(self, path):
        return f"{len(self.read(path))}:{self._files[path.lower()][1]}" if self.is_file(path) else None

    def names(self, folder, pattern="*"):
        entries = self._folders.get(folder.lower(), {})
        return [name for key, name in entries.items() if pattern == "*" or fnmatch.fnmatchcase(key, pattern.lower())]

    def files(self, folder, pattern="*"):
        return [path for name in self.names(folder, pattern) if self.is_file(path := rf"{folder}\{name}")]

    def folders(self, folder, pattern="*"):
        return [path for name in self.names(folder, pattern) if self.is_folder(path := rf"{folder}\{name}")]

    def walk(self, folder):
        yield from self.files(folder)
        for inner in self.folders(folder):
            yield from self.walk(inner)

    def make_folder(self, path):
        if self.is_file(path) or ("\\" not in path and not self.is_folder(path)):
            raise Refusal(f"Could not make the folder {path}.")
        if not self.is_folder(path):
            self._enter(path)
            self._folders[path.lower()] = {}

    def write(self, path, data, *, keeps_stamp=False):
        self.require_free(path)
        self._enter(path)
        self._clock += 1
        time = self._files[path.lower()][1] if keeps_stamp else self._clock
        self._files[path.lower()] = data.encode() if isinstance(data, str) else bytes(data), time

    def remove(self, path):
        """A file, or a folder with all that it holds."""
        self.require_free(path)
        for name in self.names(path):
            self.remove(rf"{path}\{name}")
        self._files.pop(path.lower(), None)
        self._folders.pop(path.lower(), None)
        self._folders.get(parent(path).lower(), {}).pop(name_of(path).lower(), None)

    def move(self, path, to):
        if self.is_file(to) or self.is_folder(to) or any(held.startswith(f"{path.lower()}\\") for held in self.held):
            raise Refusal(f"{path} is in use. End the programs that run from it, and run again.")
        if self.is_file(path):
            self._enter(to)
            self._files[to.lower()] = self._files[path.lower()]
        else:
            self.make_folder(to)
            for name in self.names(path):
                self.move(rf"{path}\{name}", rf"{to}\{name}")
        self.remove(path)

    def require_free(self, path):
        if path.lower() in self.held:
            raise Refusal(f"The process cannot access the file '{path}' because it is being used by another process.")

    def everything(self):
        return dict(self._files), sorted(self._folders)

    def _enter(self, path):
        self.make_folder(parent(path))
        self._folders[parent(path).lower()].setdefault(name_of(path).lower(), name_of(path))
