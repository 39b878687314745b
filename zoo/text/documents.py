"""Files to text. Offsets everywhere count characters of the text that this module returns."""

import os
from collections.abc import Callable, Collection
from pathlib import Path

from zoo.errors import UserError

MAX_FILE_BYTES = 100_000_000
MAX_DOCUMENT_CHARACTERS = 20_000_000
MAX_FILES = 100_000
TEXT_SUFFIXES = frozenset({".txt", ".text", ".md", ".markdown", ".rst"})


def read_text(path: Path) -> str:
    """As decoded: a BOM is dropped and line ends are kept."""
    _check_size(path, path.stat().st_size, MAX_FILE_BYTES, "bytes")
    try:
        return path.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise UserError(f"{path}: not UTF-8 text; save it as UTF-8") from error


def _check_size(path: Path, size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise UserError(f"{path}: more than {limit:,} {unit}; split it")


def _html(path: Path) -> list[str]:
    from bs4 import BeautifulSoup

    page = BeautifulSoup(path.read_bytes(), "html.parser")
    for hidden in page(["script", "style", "template", "noscript", "head", "title", "nav"]):
        hidden.extract()
    # In HTML a line end is a space, and only elements break text. The private-use marks outlast that folding.
    for element in page(["p", "div", "section", "article", "blockquote", "pre", "table", "ul", "ol", "dl"]):
        element.insert(0, "\ue000")
        element.append("\ue000")
    for names, before, after in (
        (["li"], "\ue001* ", ""),
        (["br", "tr", "dt", "dd"], "\ue001", ""),
        (["td", "th"], " ", " "),
        ([f"h{n}" for n in range(1, 7)], "\ue000# ", "\ue000"),
    ):
        for element in page(names):
            element.insert(0, before)
            element.append(after)
    blocks = " ".join(page.get_text().split()).replace("* \ue000", "* ").split("\ue000")
    lines = ([line.strip() for line in block.split("\ue001") if line.strip()] for block in blocks)
    return ["\n\n".join("\n".join(block) for block in lines if block)]


def _docx(path: Path) -> list[str]:
    import zipfile

    import docx
    from docx.table import Table

    with zipfile.ZipFile(path) as archive:
        _check_size(path, sum(item.file_size for item in archive.infolist()), 2 * MAX_FILE_BYTES, "bytes unpacked")
    blocks = []
    for block in docx.Document(str(path)).iter_inner_content():
        if isinstance(block, Table):
            blocks.append("\n".join(" | ".join(cell.text for cell in row.cells) for row in block.rows))
        elif block.text.strip():
            style = (block.style and block.style.name) or ""
            mark = "# " if style.startswith(("Heading", "Title")) else "* " if style.startswith("List") else ""
            blocks.append(mark + block.text)
    return ["\n\n".join(blocks)]


def _pdf(path: Path) -> list[str]:
    from pypdf import PdfReader

    return [page.extract_text().encode(errors="replace").decode() for page in PdfReader(path).pages]


_READERS: dict[str, Callable[[Path], list[str]]] = {".html": _html, ".htm": _html, ".docx": _docx, ".pdf": _pdf}
SUFFIXES = TEXT_SUFFIXES | set(_READERS)


def read_document(path: Path) -> dict[int | None, str]:
    """Text by page number for a PDF, and under `None` for anything else."""
    suffix = path.suffix.lower()
    _check_size(path, path.stat().st_size, MAX_FILE_BYTES, "bytes")
    try:
        texts = _READERS[suffix](path) if suffix in _READERS else [read_text(path)]
    except ImportError as error:
        raise UserError(f'{path}: reading {suffix} files needs the extra: pip install ".[documents]"') from error
    except UserError:
        raise
    except Exception as error:
        raise UserError(f"{path}: could not be read as {suffix}: {error}") from error
    _check_size(path, sum(map(len, texts)), MAX_DOCUMENT_CHARACTERS, "characters")
    return dict(enumerate(texts, 1)) if suffix == ".pdf" else {None: texts[0]}


def files_in(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """Files at any depth, without hidden ones or an editor's lock files."""
    found: list[str] = []
    for parent, children, names in os.walk(folder, onerror=_reraise):
        children[:] = [name for name in children if not name.startswith(".")]
        wanted = (name for name in names if os.path.splitext(name)[1].lower() in suffixes)
        found += [os.path.join(parent, name) for name in wanted if not name.startswith((".", "~$"))]
        _check_size(folder, len(found), MAX_FILES, "files")
    return [Path(name) for name in sorted(found) if os.path.isfile(name)]


def _reraise(error: OSError) -> None:
    raise error
