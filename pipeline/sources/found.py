"""Rules for file and folder names, shared by everything that lists a source."""

UNKNOWN_STAMP = "unknown"
"""The stamp of a file whose status cannot be read. Reading the file later reports the cause."""

IMAGE_SUFFIXES = {
    *("jpg", "jpeg", "jpe", "jfif", "mpo", "png", "apng", "webp", "tif", "tiff", "gif"),
    *("bmp", "pnm", "pbm", "pgm", "ppm", "pfm", "avif", "heic", "heif", "hif", "jp2", "j2k"),
    *("jxl", "dng", "crw", "cr2", "cr3", "nef", "nrw", "arw", "sr2", "orf", "raf", "rw2"),
    *("pef", "srw"),
}

_SYSTEM_FOLDERS = {"lost+found", "@eadir", "__macosx", "$recycle.bin", "system volume information"}


def suffix(name: str) -> str:
    """Return a name's extension in lower case, without the dot."""
    _, dot, extension = name.rpartition(".")
    return extension.lower() if dot else ""


def below(folder: str, name: str) -> str:
    """Join a name to a folder, which is empty at the top."""
    return f"{folder}/{name}" if folder else name


def is_system_folder(name: str) -> bool:
    """Whether a system keeps a folder of this name for its own use."""
    return name.lower() in _SYSTEM_FOLDERS
