"""What the Label and the Failures tab share: renaming and merging tags."""

from ..workbench_state import tagging
from .tab import Event, Tab


class TagControls(Tab):
    def on_rename(self, event: Event) -> None:
        tagging.rename(self.state, event.arg, event.fields.get(f"name {event.arg}", ""))
