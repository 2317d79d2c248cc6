"""The routes that the extension calls. Whatever touches a file runs on a thread, and a render in another process."""

import asyncio
import json
import secrets
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import nbformat
from jupyter_server.auth.decorator import authorized
from jupyter_server.base.handlers import APIHandler
from jupyter_server.extension.application import ExtensionApp
from tornado.web import HTTPError, authenticated

import mmreport
from mmreport.errors import RenderError
from mmreport.jupyter import notebooks
from mmreport.jupyter.drafts import describe, read_draft
from mmreport.jupyter.job import Job, Request
from mmreport.jupyter.root import Root, unused
from mmreport.publish.output import FORMATS, Output
from mmreport.publish.page import Page, list_tutorials

_MOST_RUNNING, _MOST_KEPT = 4, 100
_EXAMPLES = Path(mmreport.__file__).parent / "data" / "sets"  # listed by file, to keep pandas out of the server


class _Route(APIHandler):
    auth_resource = "contents"

    @property
    def root(self) -> Root:
        return Root(Path(self.contents_manager.root_dir).resolve(), self.contents_manager.allow_hidden)

    @property
    def jobs(self) -> dict[str, Job]:
        return self.settings["mmreport_jobs"]

    def given(self, name: str, kind: Any, default: Any = None) -> Any:
        """A field of the request's body."""
        body = self.get_json_body()
        value = body.get(name, default) if isinstance(body, dict) else default
        if not isinstance(value, kind):
            raise HTTPError(400, "The request's field %r is missing or of the wrong type.", name)
        return value

    def page(self) -> Page:
        path = self.root.inside(self.given("path", str))
        if not path.is_file():
            raise HTTPError(404, "There is no file %s.", self.root.name_of(path))
        return read_draft(path, self.given("source", str | None))

    async def answer(self, work: Callable[[], Any]) -> Any:
        """Do some work off the server's loop, and turn a refusal into a response."""
        try:
            return await asyncio.to_thread(work)
        except RenderError as error:
            raise HTTPError(400, "%s", str(error)) from None
        except OSError as error:
            raise HTTPError(400, "%s", f"{Path(error.filename or 'The file').name}: {error.strerror}.") from None

    def write_error(self, status_code: int, **details: Any) -> None:
        """Send the sentence with its gaps filled, and no traceback."""
        error = details.get("exc_info", [None, None])[1]
        known = isinstance(error, HTTPError) and error.log_message
        message = (error.log_message % error.args if error.args else error.log_message) if known else self._reason
        self.finish(json.dumps({"message": message}))


class _Catalogue(_Route):
    @authenticated
    @authorized
    async def get(self) -> None:
        """List the tutorials and the bundled data sets."""
        self.finish(
            await self.answer(lambda: {"tutorials": [*map(describe, list_tutorials())], "examples": _examples()})
        )


class _Location(_Route):
    @authenticated
    @authorized
    async def get(self) -> None:
        """Give JupyterLab's name for a file that a kernel wrote."""
        path = self.get_argument("path")
        self.finish(await self.answer(lambda: {"path": self.root.name_of(self.root.inside(path))}))


class _Notebooks(_Route):
    @authenticated
    @authorized
    async def post(self) -> None:
        """Write a new notebook for a `data` file, or for an `example` or a `tutorial` in a `folder`."""
        self.finish({"path": self.root.name_of(await self.answer(self._write))})

    def _write(self) -> Path:
        if name := self.given("data", str, ""):
            if not (data := self.root.inside(name)).is_file():
                raise HTTPError(404, "There is no file %s.", name)
            return _save(notebooks.analysis(data.name), data.parent, data.stem)
        folder = self.root.inside(self.given("folder", str))
        if (name := self.given("example", str, "")) in _examples():
            return _save(notebooks.analysis(name, example=True), folder, name)
        page = next((page for page in list_tutorials() if page.name == self.given("tutorial", str, "")), None)
        if page is None:
            raise HTTPError(404, "There is no such example or tutorial.")
        (home := unused(folder, page.name)).mkdir()  # for the files that it reads and the figures that it writes
        skipped = shutil.ignore_patterns(page.path.name, "__pycache__", ".*")
        shutil.copytree(page.path.parent, home, ignore=skipped, copy_function=shutil.copyfile, dirs_exist_ok=True)
        return _save(notebooks.tutorial(page), home, page.name)


class _Page(_Route):
    @authenticated
    @authorized(action="read")
    async def post(self) -> None:
        """Describe the parameters of the page at `path`, without running it."""
        self.finish(await self.answer(lambda: describe(self.page())))


class _Renders(_Route):
    @authenticated
    @authorized
    @authorized(action="execute", resource="kernels")
    async def post(self) -> None:
        """Start to render the page at `path`, beside itself."""
        request = await self.answer(self._checked)
        running = [job for job in self.jobs.values() if job.status["state"] == "running"]
        if len(running) >= _MOST_RUNNING:
            raise HTTPError(429, "%d renders are running already. Wait for one, or cancel it.", len(running))
        for old in [key for key, job in self.jobs.items() if job not in running][:-_MOST_KEPT]:
            del self.jobs[old]
        self.jobs[key := secrets.token_hex(8)] = Job(request)
        self.finish({"id": key, "output": self.root.name_of(Path(request.output))})

    def _checked(self) -> Request:
        page, given, to = self.page(), dict(self.given("parameters", dict, {})), self.given("to", str, "html")
        if to not in FORMATS:
            raise HTTPError(400, "There is no format %r.", to)
        for name, parameter in page.parameters.items():
            if parameter.type is Path and given.get(name):
                given[name] = str(self.root.inside(given[name], page.path.parent))
        page.values(given)
        output = Output.checked(self.root.inside(str(page.path.with_suffix(FORMATS[to].suffixes[0]))))
        self.root.inside(output.figures, page.path.parent)
        return Request(str(page.path), str(output.path), given, self.given("source", str | None))


class _Render(_Route):
    @authenticated
    @authorized
    def get(self, key: str) -> None:
        """Tell how far a render has come."""
        self.finish(self._job(key).status)

    @authenticated
    @authorized(action="execute", resource="kernels")
    async def delete(self, key: str) -> None:
        """Cancel a render, and answer when its processes have gone."""
        self._job(key).cancel()
        self.finish(await self.answer(self._job(key).wait))

    def _job(self, key: str) -> Job:
        if key not in self.jobs:
            raise HTTPError(404, "The server no longer knows of this render. Start it again.")
        return self.jobs[key]


def _examples() -> list[str]:
    return sorted(path.stem for path in _EXAMPLES.glob("*.csv"))


def _save(notebook: nbformat.NotebookNode, folder: Path, stem: str) -> Path:
    text, path = nbformat.writes(notebook), unused(folder, stem, ".ipynb")
    with path.open("x", encoding="utf-8") as file:
        file.write(text)
    return path


class Routes(ExtensionApp):
    """The server extension. Jupyter puts its base URL before each route."""

    name = "mmreport"

    def initialize_handlers(self) -> None:
        """Add the routes."""
        routes = {"catalogue": _Catalogue, "location": _Location, "notebooks": _Notebooks, "page": _Page}
        routes |= {"renders": _Renders, r"renders/(\w+)": _Render}
        self.handlers.extend((f"/mmreport/{pattern}", route) for pattern, route in routes.items())

    def initialize_settings(self) -> None:
        """Start with no renders."""
        self.settings["mmreport_jobs"] = self._jobs = dict[str, Job]()

    async def stop_extension(self) -> None:
        """End every render with the server."""
        for job in list(self._jobs.values()):
            job.cancel()
            await asyncio.to_thread(job.wait)


def _jupyter_server_extension_points() -> list[dict[str, Any]]:
    return [{"module": __name__, "app": Routes}]
