"""What the Label and the Failures tab share: renaming and merging tags."""

from .tab import Event, Tab


class TagControls(Tab):
    def on_rename(self, event: Event) -> None:
        self.state.folder.tags.rename(event.arg, event.fields.get(f"name {event.arg}", ""))
        self.state.refresh()
