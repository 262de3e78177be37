"""Files on any file system that pyarrow knows: a disk, or an object store."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
from pyarrow import fs


@dataclass(frozen=True)
class Place:
    """A `path` on a file `system`."""

    system: fs.FileSystem
    path: str

    @classmethod
    def of(cls, where: Path | str) -> "Place":
        """A local path, or a URI such as s3://bucket/folder."""
        if isinstance(where, Path):
            return cls(fs.LocalFileSystem(), where.resolve().as_posix())
        return cls(*fs.FileSystem.from_uri(where))

    def __truediv__(self, name: str) -> "Place":
        return Place(self.system, f"{self.path.rstrip('/')}/{name}")

    def exists(self) -> bool:
        """Whether there is a file or a folder here."""
        return self.system.get_file_info(self.path).type != fs.FileType.NotFound

    def create(self) -> None:
        """Make it a folder."""
        self.system.create_dir(self.path)

    def remove(self) -> None:
        """Delete the folder, if it is there."""
        with suppress(FileNotFoundError):
            self.system.delete_dir(self.path)

    def reading(self) -> pa.NativeFile:
        """The file, open for reading."""
        return self.system.open_input_file(self.path)

    def writing(self) -> pa.NativeFile:
        """The file, emptied and open for writing."""
        return self.system.open_output_stream(self.path)
