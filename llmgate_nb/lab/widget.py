"""The bridge between a screen and the browser."""

from pathlib import Path
from typing import Any

import msgspec
from anywidget import AnyWidget
from traitlets import Unicode

from .screen import Screen
from .tab import Event


class Widget(AnyWidget):
    """Its whole state is the page on show, so a saved notebook holds no more of the data than that."""

    _esm = Path(__file__).with_name("workbench.js").read_text("utf-8")
    _css = Path(__file__).with_name("workbench.css").read_text("utf-8")
    html = Unicode().tag(sync=True)
    answered = Unicode().tag(sync=True)

    def __init__(self, screen: Screen) -> None:
        super().__init__(html=screen.answer(Event("look")))
        self._screen = screen
        self.on_msg(self._receive)

    def reference(self) -> dict[str, Any]:
        view = {"version_major": 2, "version_minor": 1, "model_id": self.model_id}
        return {"application/vnd.jupyter.widget-view+json": view}

    def _receive(self, _: object, message: dict[str, Any], buffers: object) -> None:
        with self.hold_sync():
            self.answered = message["token"]
            self.html = self._screen.answer(msgspec.convert(message, Event))
