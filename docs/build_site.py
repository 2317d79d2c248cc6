"""Build the manual and the tutorials into a site: ``python docs/build_site.py``.

The pages are laid out as a blog in ``build/site``, and the result is ``build/site/_site``. A tutorial runs again only
when it or mmreport has changed.
"""

import argparse
import re
import shutil
import sys
from pathlib import Path

import yaml

import mmreport as mm
from mmreport import cli

ROOT = Path(__file__).resolve().parents[1]
DESCRIPTION = "Mixed models in Python, from a spreadsheet to a published page"
_LINK = re.compile(r"\[([^\[\]]*)\]\((?!https?:|#)([^)\s#]+)(#[^)]*)?\)")
_SHOWN_CELL = re.compile(r"(?<=```)\{python\}|(?<=`)\{python\}(?= )")


def lay_out(site: Path, tutorials: list[str], url: str | None) -> None:
    """Make the blog afresh, keeping only its stored results and the last build."""
    for path in site.glob("[!.]*"):
        if path.name != "_site":
            shutil.rmtree(path) if path.is_dir() else path.unlink()
    shutil.rmtree(fresh := site.with_name("scaffold"), ignore_errors=True)
    shutil.copytree(mm.new_blog(fresh, title="mmreport", url=url), site, dirs_exist_ok=True)
    shutil.rmtree(fresh)
    (site / "about.qmd").unlink()
    listing = (site / "index.qmd").read_text(encoding="utf-8").replace("title: mmreport", "title: Tutorials", 1)
    (site / "tutorials.qmd").write_text(listing.replace("image, date,", "image,"), encoding="utf-8")
    (site / "index.qmd").unlink()
    for name in tutorials:
        shutil.copytree(mm.read_page(name).path.parent, site / "posts" / name)
    shutil.copytree(ROOT / "docs" / "images", site / "docs" / "images")
    for source in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]:
        name = "index.md" if source.name == "README.md" else source.relative_to(ROOT)
        (site / name).write_text(manual_page(source), encoding="utf-8")
    configure(site / "_quarto.yml")


def manual_page(source: Path) -> str:
    """Move the heading into a header, and keep the links that have a target on the site."""

    def link(found: re.Match[str]) -> str:
        target = (source.parent / found[2]).resolve()
        if target == ROOT / "README.md":
            return f"[{found[1]}](/index.md{found[3] or ''})"
        return found[1] if target.exists() and not target.is_relative_to(ROOT / "docs") else found[0]

    heading, _, text = source.read_text(encoding="utf-8").partition("\n")
    header = {"title": heading.lstrip("# "), "from": "markdown+gfm_auto_identifiers-citations-implicit_figures"}
    header["code-overflow"] = "wrap"  # the examples are wider than the column
    # Cells and shortcodes in the manual are examples. The look's filter takes the word joiners out again.
    text = _SHOWN_CELL.sub("\u2060{python}", _LINK.sub(link, text)).replace("{{<", "\u2060{\u2060{<")
    return f"---\n{yaml.safe_dump(header, allow_unicode=True)}---\n{text}"


def configure(file: Path) -> None:
    """Give the blog a sidebar, in the order of the README's table of pages."""
    settings = yaml.safe_load(file.read_text(encoding="utf-8"))
    pages = re.findall(r"(?m)^\| \[(.+?)\]\((docs/[\w-]+\.md)\)", (ROOT / "README.md").read_text(encoding="utf-8"))
    manual = [{"text": "Overview", "href": "index.md"}, *({"text": text, "href": href} for text, href in pages)]
    bar = [{"text": "Manual", "href": "index.md"}, "tutorials.qmd"]
    settings["website"] |= {
        "description": DESCRIPTION,
        "navbar": {"left": bar, "right": [{"icon": "rss", "href": "tutorials.xml", "aria-label": "Feed"}]},
        "sidebar": [{"title": "Manual", "contents": manual}, {"id": "none", "contents": []}],
    }
    file.write_text(yaml.safe_dump(settings, sort_keys=False), encoding="utf-8")


def main() -> int:
    """Lay the site out, and build it."""
    names = [tutorial.name for tutorial in mm.list_tutorials()]
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to `mmreport render`, as -P does.")
    parser.add_argument("--tutorials", nargs="*", choices=names, default=names, help="only these; none if left empty")
    parser.add_argument("--url", help="where the site will be published")
    options, others = parser.parse_known_args()
    lay_out(site := ROOT / "build" / "site", options.tutorials, options.url)
    return cli.main(["render", str(site), *others])


if __name__ == "__main__":
    sys.exit(main())
