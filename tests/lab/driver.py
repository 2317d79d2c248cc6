"""What a user does in JupyterLab, through Playwright."""

import nbformat
from playwright.sync_api import expect
from served import PATIENCE

expect.set_options(timeout=PATIENCE * 1000)


class Driver:
    def __init__(self, browser, served, width=1400, height=1100):
        self.served, self.page = served, browser.new_page(viewport={"width": width, "height": height})
        self.page.set_default_timeout(PATIENCE * 1000)
        self.page.goto(f"{served.url}lab?reset&token={served.token}")
        self.page.locator(".jp-LauncherCard").first.wait_for()
        self.page.evaluate("() => jupyterapp.restored")

    def command(self, name, **arguments):
        self.page.evaluate(
            "async ([name, given]) => { await jupyterapp.commands.execute(name, given) }", [name, arguments]
        )

    def enter(self, folder):
        """Clear the desk, and show a new folder in the file browser."""
        self.page.evaluate("() => [...jupyterapp.shell.widgets('main')].forEach(widget => widget.dispose())")
        for kernel in self.served.ask("GET", "api/sessions")[1]:
            self.served.ask("DELETE", f"api/sessions/{kernel['id']}")
        self.folder = self.served.root / folder
        self.folder.mkdir()
        self.command("filebrowser:go-to-path", path=folder)
        return self.folder

    def card(self, label):
        self.command("launcher:create")
        self.page.locator(".jp-LauncherCard:visible", has_text=label).last.click()

    def finished_cells(self):
        """The open notebook's cells, once the last has run or one has failed. Each cell gets its own patience."""
        ran = 0
        while True:
            cells = self.page.wait_for_function(
                """ran => {
                  const { cells } = jupyterapp.shell.currentWidget?.context?.model.toJSON() ?? {};
                  return cells?.filter(cell => cell.execution_count).length > ran && cells;
                }""",
                arg=ran,
                polling=1000,
            ).json_value()
            code = [cell for cell in cells if cell["cell_type"] == "code"]
            ran = sum(bool(cell["execution_count"]) for cell in code)
            if ran == len(code) or any("ename" in output for cell in code for output in cell["outputs"]):
                return cells

    def from_context_menu(self, file, item):
        self.command("filebrowser:refresh")
        self.page.locator(".jp-DirListing-item", has_text=file).click(button="right")
        self.page.get_by_role("menuitem", name=item).click()

    def run_notebook(self, name, *cells):
        kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
        notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells], metadata=kernel)
        nbformat.write(notebook, self.folder / name)
        self.command("docmanager:open", path=f"{self.folder.name}/{name}")
        self.page.wait_for_function("jupyterapp.shell.currentWidget?.sessionContext?.kernelDisplayStatus === 'idle'")
        self.command("notebook:run-all-cells")

    def show_only(self, code):
        """Put `code` in the notebook's second cell, and run it."""
        self.page.evaluate(
            """source => {
              const { content, model } = jupyterapp.shell.currentWidget;
              model.sharedModel.deleteCellRange(1, model.cells.length);
              model.sharedModel.insertCell(1, { cell_type: 'code', source });
              content.activeCellIndex = 1;
            }""",
            code,
        )
        self.command("notebook:run-cell")

    def evaluate(self, expression):
        """The repr of an expression in the open notebook's kernel."""
        return self.page.evaluate(
            """async value => {
              const { kernel } = jupyterapp.shell.currentWidget.sessionContext.session;
              const reply = await kernel.requestExecute({ code: '', silent: true, user_expressions: { value } }).done;
              const result = reply.content.user_expressions?.value;
              return result?.data?.['text/plain'] ?? JSON.stringify(reply.content);
            }""",
            expression,
        )

    def widget(self, position=0):
        return self.page.locator(".mmr-widget").nth(position)

    def press(self, name, within=None):
        (within or self.page).get_by_role("button", name=name, exact=True).click()

    def chip(self, row, name):
        return self.page.locator(f".mmr-{row}").get_by_role("button", name=name, exact=True)

    def tab(self, name):
        self.widget().get_by_role("tab", name=name, exact=True).click()

    def type_formula(self, formula):
        self.page.locator(".mmr-formula input").fill(formula)
        self.page.keyboard.press("Enter")

    @property
    def preview(self):
        return self.page.frame_locator(".mmr-preview").locator("body")
