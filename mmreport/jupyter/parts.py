"""The pieces that the widgets are built from."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import ipywidgets as w

from mmreport.errors import ModelError
from mmreport.jupyter import markup
from mmreport.jupyter.lane import Lane, Turn
from mmreport.jupyter.markup import Item
from mmreport.present.figure import Plot
from mmreport.replicate import Progress

Contents = Callable[[Progress], Iterable[Item]]  # given a callback that stops work which is no longer wanted


def styled(widget: Any, name: str) -> Any:
    """Give a widget a class of widgets.css."""
    return widget.add_class(f"mmr-{name}")


def row(*children: w.Widget) -> w.HBox:
    """Widgets side by side, which wrap."""
    return styled(w.HBox(children), "row")


def labelled(label: str, *children: w.Widget) -> w.HBox:
    """A row with a label in the margin."""
    return styled(w.HBox([styled(w.Label(label), "label"), row(*children)]), "labelled")


def button(label: str, on_click: Callable[[], object], tooltip: str = "", *, primary: bool = False) -> w.Button:
    """A button that calls a function of no arguments."""
    made = w.Button(description=label, tooltip=tooltip, button_style="primary" if primary else "")
    made.on_click(lambda _: on_click())
    return made


def show(widget: w.DOMWidget, visible: object) -> None:
    """Show or hide a widget."""
    widget.layout.display = None if visible else "none"


def set_menu(menu: w.Dropdown, labels: dict[str, str], value: str) -> None:
    """Give a menu its entries, as labels by value, and choose one."""
    options = tuple((label, code) for code, label in labels.items())
    if options != menu.options:
        with menu.hold_sync():
            menu.options, menu.value = options, value
        menu.send_state("index")  # new options clear the browser's choice
    menu.value = value


class Chips(w.HBox):
    """A labelled row of switches. `on_switch` hears of what the user does, and not of what `offer` does."""

    def __init__(self, label: str, on_switch: Callable[[Any, bool], None]) -> None:
        self._label, self._row = styled(w.Label(label), "label"), styled(row(), "chips")
        super().__init__([self._label, self._row])
        styled(self, "labelled")
        self._on_switch, self._chips, self._offered = on_switch, dict[Any, w.ToggleButton](), dict[Any, bool]()

    def offer(self, switches: Mapping[Any, bool], name: Callable[[Any], str] = str, label: str | None = None) -> None:
        """Show a switch for each key, on or off. With none, the row is hidden."""
        self._offered, self._label.value = dict(switches), label or self._label.value
        for key, on in switches.items():
            if key not in self._chips:
                self._chips[key] = w.ToggleButton(on, description=name(key))
                self._chips[key].observe(lambda change, key=key: self._switched(key, change.new), "value")
            self._chips[key].value = on
        self._row.children = [self._chips[key] for key in switches]
        show(self, switches)

    def _switched(self, key: Any, on: bool) -> None:
        if self._offered.get(key, on) != on:
            self._on_switch(key, on)


class Pane(w.VBox):
    """Results that are worked out in the background. Text comes first, and what is out of date is dimmed."""

    def __init__(self, *controls: w.Widget) -> None:
        self.text, self.figures = styled(w.HTML(), "text"), styled(w.HTML(), "figures")
        super().__init__([*controls, styled(w.Box([self.text, self.figures]), "pane")])
        self.lane, self._subject = Lane(self._fail), None

    def fill(self, subject: Any, contents: Contents) -> None:
        """Show `contents`, unless the pane already shows this `subject`."""
        if subject != self._subject:
            self._subject = subject
            with self.lane.changed:
                styled(self.text, "stale")
                styled(self.figures, "stale")
                self.lane.submit(lambda turn: self._work(contents, turn))

    def abandon(self) -> None:
        """Stop working on results that nobody will see."""
        self._subject = None
        self.lane.cancel()

    def _work(self, contents: Contents, turn: Turn) -> None:
        texts, pictures = [], []
        for item in contents(turn.check):
            if not isinstance(item, Plot):
                texts.append(item)
                continue
            if texts:
                self._put(self.text, markup.as_html(*texts), turn)
            pictures.append(markup.picture(item))
            self._put(self.figures, "".join(pictures), turn)
        self._put(self.text, markup.as_html(*texts), turn)
        self._put(self.figures, "".join(pictures), turn)

    def _put(self, place: w.HTML, html: str, turn: Turn) -> None:
        with turn, place.hold_sync():
            place.value = html
            place.remove_class("mmr-stale")

    def _fail(self, error: Exception) -> None:
        self.text.value = markup.notice("hint" if isinstance(error, ModelError) else "bad", markup.fault(error))
        self.figures.value = ""
        self.text.remove_class("mmr-stale")
