"""Keep a manifest inside the page that it describes, so that the two cannot be parted or disagree."""

import base64
import io
import json
import os
import re
import zipfile
from pathlib import Path

from mmreport.errors import RenderError
from mmreport.publish.manifest import FORMAT_VERSION, Manifest
from mmreport.publish.output import figure_folder

_SCRIPT = b'<script type="application/json" id="mmreport-manifest">'
_COMMENT = b"%mmreport-manifest "
_PART = "mmreport/manifest.json"
_FIELDS = {"source": dict, "parameters": dict, "inputs": dict, "versions": dict, "values": dict}


def embed(manifest: Manifest, page: Path) -> None:
    """Add the manifest to a rendered file. Markdown, which people read as it is, keeps it among its figures."""
    text = json.dumps(manifest, ensure_ascii=False, indent=1).replace("<", r"\u003c").encode()
    content = page.read_bytes()
    if page.suffix == ".md":
        _beside(page).parent.mkdir(exist_ok=True)
        _beside(page).write_bytes(text)
    elif page.suffix == ".ipynb":
        notebook = json.loads(content)
        notebook["metadata"]["mmreport_manifest"] = manifest
        page.write_text(json.dumps(notebook, ensure_ascii=False, indent=1), encoding="utf-8")
    elif page.suffix == ".docx":
        _add_part(page, text)
    elif page.suffix == ".pdf":  # comments after the last object move none of the offsets that a reader follows
        lines = b"".join(_COMMENT + line for line in base64.encodebytes(text).splitlines(keepends=True))
        page.write_bytes(_before_last(b"startxref", lines, content))
    else:
        page.write_bytes(_before_last(b"</body>", _SCRIPT + text + b"</script>\n", content))


def read_manifest(page: str | os.PathLike[str]) -> Manifest:
    """Return the manifest of a page that mmreport rendered, in any format. Nothing is run.

    Raises
    ------
    RenderError
        If the file has no manifest, or one that is damaged or was written by a newer mmreport.
    """
    path = Path(page).expanduser()
    if not path.is_file():
        raise RenderError(f"There is no file {path}. Name a page that mmreport rendered, such as report.html.")
    try:
        manifest = _stored(path)
        if manifest["format_version"] > FORMAT_VERSION:
            raise RenderError(f"{path} was rendered by a newer mmreport. Upgrade mmreport to read its manifest.")
        if all(isinstance(manifest[name], kind) for name, kind in _FIELDS.items()):
            return dict(manifest)
    except (ValueError, KeyError, TypeError, FileNotFoundError, zipfile.BadZipFile):
        pass
    raise RenderError(
        f"{path} has no manifest that can be read. Name the rendered page and not its source, or render it again."
    )


def _stored(page: Path) -> Manifest:
    suffix = page.suffix.lower()
    if suffix == ".ipynb":
        return json.loads(page.read_bytes())["metadata"]["mmreport_manifest"]
    if suffix == ".docx":
        with zipfile.ZipFile(page) as document:
            return json.loads(document.read(_PART))
    if suffix == ".pdf":
        return json.loads(base64.b64decode(b"".join(re.findall(_COMMENT + rb"(\S+)", page.read_bytes()))))
    if suffix == ".md":
        return json.loads(_beside(page).read_bytes())
    return json.loads(page.read_bytes().rpartition(_SCRIPT)[2].partition(b"</script>")[0])


def _beside(page: Path) -> Path:
    return page.with_name(figure_folder(page)) / "manifest.json"


def _before_last(mark: bytes, addition: bytes, content: bytes) -> bytes:
    before, found, after = content.rpartition(mark)
    return before + addition + found + after if found else content + addition


def _add_part(page: Path, text: bytes) -> None:
    kind = f'<Override PartName="/{_PART}" ContentType="application/json"/>'.encode()
    with zipfile.ZipFile(io.BytesIO(page.read_bytes())) as old, zipfile.ZipFile(page, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            part = old.read(name)  # Word refuses a document with a part of undeclared type
            new.writestr(name, _before_last(b"</Types>", kind, part) if name == "[Content_Types].xml" else part)
        new.writestr(_PART, text)
