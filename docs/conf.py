"""Sphinx builds these pages into a site: `make docs`. They are plain Markdown, so GitHub shows them too."""

project = html_title = "llmgate-nb"
extensions = ["myst_parser"]
html_theme = "furo"
html_show_copyright = html_show_sphinx = html_copy_source = False
myst_heading_anchors = 4
# Some examples leave out a part with "…", which is then shown without colours.
suppress_warnings = ["misc.highlighting_failure"]
