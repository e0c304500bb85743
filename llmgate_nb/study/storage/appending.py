"""Where `file_state` was."""

from ...common.files import file_state as file_state
