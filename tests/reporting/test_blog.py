"""Starting and building a blog."""

import os
import re
import shutil
import subprocess
import sys
import xml.etree.ElementTree as ET

import psutil
import pytest

import mmreport as mm

COUNTS = """---
title: Counts
date: 2024-05-01
categories: [birds]
thumbnail: second
---

```{python}
import mmreport as mm
from pathlib import Path
import tally
p = mm.parameters(times=mm.Parameter(int, 1, "A multiplier"))
total = p.times * tally.total(Path("..", "..", "data", "counts" + ".txt"))
```

There are [`{python} total`]{#total} birds.

![One](dot.svg){#fig-first fig-alt="A dot"}

![Two](dot.svg){#fig-second fig-alt="The wren's dot, < 1 & 2"}
"""
OTHER = "\nIt is `{python} 6 * 7`.\n\n```{python}\npass\n```\n"


NAME = "Anna's notes, < $5"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    blog = mm.new_blog(tmp_path_factory.mktemp("blogs") / "my blog", title=NAME, url="https://example.org/b")
    title = mm.inline.text("<script>x</script> | $a$ @b `c` {{< env HOME >}}").markdown(quarto=True)
    files = {
        "data/counts.txt": "3 4",
        "posts/counts/index.qmd": COUNTS,
        "posts/counts/tally.py": "def total(path):\n    return sum(map(int, path.read_text().split()))\n",
        "posts/counts/dot.svg": '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>',
        "posts/other/index.qmd": f"---\ntitle: {title}\ndate: 2024-05-02\ncategories: [Birds]\n---\n{OTHER}",
        "posts/secret/index.qmd": "---\ntitle: Secret\ndraft: true\n---\n\n```{python}\n1 / 0\n```\n",
    }
    for name, text in files.items():
        (blog / name).parent.mkdir(exist_ok=True)
        (blog / name).write_text(text, encoding="utf-8")
    (blog / "about.qmd").write_text("About.\n")
    assert mm.build_site(blog).ran == ["counts", "other"]
    return blog


@pytest.fixture
def blog(built, tmp_path):
    return shutil.copytree(built, tmp_path / "copy")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


class StartedError(Exception):
    pass


def first_to_run(blog, **options):
    """Start a build, and stop it at the first cell."""

    def stop(cell, cells, label):
        raise StartedError(label, psutil.Process().children(recursive=True))

    with pytest.raises(StartedError) as caught:
        mm.build_site(blog, progress=stop, **options)
    return caught.value.args


def test_the_site_has_a_listing_thumbnails_related_posts_and_a_feed(built, visit):
    title = "<script>x</script> | $a$ @b `c` {{< env HOME >}}"
    index, _ = visit(built / "_site/index.html", width=360)
    assert [text.strip() for text in index.locator(".listing-title").all_inner_texts()] == [title, "Counts"]
    assert index.get_attribute("img.thumbnail-image", "alt") == "The wren’s dot, ＜ 1 & 2"
    assert index.evaluate("document.documentElement.scrollWidth") == 360
    post, requests = visit(built / "_site/posts/counts/index.html")
    assert (post.inner_text("#total"), post.inner_text("#related-posts a")) == ("7", title)
    assert post.text_content("#page-source pre") == COUNTS
    assert not [url for url in requests if url.startswith("http")]
    assert visit(built / "_site/posts/other/index.html")[0].title() == f"{title} – {NAME}"
    feed = ET.parse(built / "_site/index.xml")
    assert [each.text for each in feed.findall("channel/title") + feed.findall("channel/item/title")] == [
        *(NAME, title, "Counts")
    ]
    assert "birds" in (built / "_site/search.json").read_text(encoding="utf-8")
    assert not [path for path in (built / "_site").rglob("*") if path.name in ("secret", "counts.txt", "tally.py")]


def test_an_unchanged_blog_is_left_alone_even_when_moved(blog):
    before = (blog / "_site/index.html").stat().st_ino
    site = mm.build_site(blog)
    assert (site.ran, site.reused, (blog / "_site/index.html").stat().st_ino) == ([], ["counts", "other"], before)


def test_a_changed_data_file_reruns_its_post_alone(blog):
    data, page = blog / "data/counts.txt", blog / "_site/posts/counts/index.html"
    times = data.stat()
    data.write_text("3 9")
    os.utime(data, ns=(times.st_atime_ns, times.st_mtime_ns))
    (blog / "_site/CNAME").write_text("example.org")
    assert mm.build_site(blog).ran == ["counts"]
    assert '<span id="total">12</span>' in page.read_text(encoding="utf-8")
    manifest = mm.read_manifest(page)
    assert manifest["source"]["file"] == "../../../posts/counts/index.qmd"
    assert sorted(manifest["inputs"]) == ["../../data/counts.txt", "tally.py"]
    assert (blog / "_site/CNAME").exists()


@pytest.mark.parametrize("change", ["module", "parameter", "version"])
def test_other_changes_rerun_a_post_and_an_interruption_leaves_the_site_whole(blog, change, monkeypatch):
    if change == "module":
        (blog / "posts/counts/tally.py").write_text("total = len\n")
    if change == "version":
        monkeypatch.setattr(mm, "__version__", "99")
    before, earlier = contents(blog / "_site"), set(psutil.Process().children(recursive=True))
    label, family = first_to_run(blog, parameters={"counts.times": 2} if change == "parameter" else {})
    _, alive = psutil.wait_procs(set(family) - earlier, timeout=1)
    assert (label, [each for each in alive if each.status() != psutil.STATUS_ZOMBIE]) == ("counts", [])
    assert contents(blog / "_site") == before


def test_a_failing_post_leaves_the_site_whole(blog):
    before = contents(blog / "_site")
    (blog / "data/counts.txt").unlink()
    with pytest.raises(mm.RenderError, match=r"(?s)counts could not be rendered.*FileNotFoundError"):
        mm.build_site(blog)
    assert contents(blog / "_site") == before


def test_a_build_refuses_what_would_lose_files_or_be_ignored(blog):
    for output in (blog, blog / "data", blog.parent):
        with pytest.raises(mm.RenderError, match="is not a built site"):
            mm.build_site(blog, output)
    with pytest.raises(mm.ParameterError, match=r"other\.times"):
        mm.build_site(blog, parameters={"other.times": 2})
    (blog / "about.qmd").write_text("---\nrelated: [cuonts]\n---\n")
    with pytest.raises(mm.RenderError, match="'cuonts' as related"):
        mm.build_site(blog)


def test_new_overwrites_nothing(tmp_path):
    (tmp_path / ".gitignore").write_text("mine")
    blog = mm.new_blog(tmp_path)
    assert mm.new_post(blog / "first") == blog / "posts/first/index.qmd"
    before = contents(blog)
    for make in (lambda: mm.new_blog(blog), lambda: mm.new_post(blog / "posts/first", tutorial="predictor-scale")):
        with pytest.raises(mm.RenderError, match="already exists"):
            make()
    assert (contents(blog), (blog / ".gitignore").read_text()) == (before, "mine")


def test_a_post_can_be_a_copy_of_a_tutorial(tmp_path):
    arguments = ["new", "post", tmp_path / "mine", "--tutorial", "predictor-scale"]
    subprocess.run([sys.executable, "-m", "mmreport", *arguments], check=True, capture_output=True)
    copy, original = mm.read_page(tmp_path / "mine/index.qmd"), mm.read_page("predictor-scale")
    assert (copy.title, copy.body.strip()) == (original.title, original.body.strip())


def test_a_write_up_renders_as_it_is_and_a_bad_model_leaves_nothing(tmp_path):
    name = "a|b $c$ {{< env HOME >}}"
    mm.dataset("sleepstudy").rename(columns={"Days": name}).to_csv(data := tmp_path / "it's.csv", index=False)
    with pytest.raises((mm.ModelError, mm.DataError)):
        mm.new_post(tmp_path / "posts/bad", data=data, formula="Reaction ~ Dayz + (1 | Subject)")
    assert list(tmp_path.iterdir()) == [data]
    post = mm.new_post(tmp_path / "posts/sleep", data=data, formula=f"Reaction ~ `{name}` + (1 | Subject)")
    values = mm.read_manifest(mm.render(post, tmp_path / "sleep.md"))["values"]
    # lme4 gives 10.4673 with a standard error of 0.8042.
    slope = [text for key, text in values.items() if name in key and re.search("(Estimate|SE)$", key)]
    assert slope == ["10.47", "0.80"]
