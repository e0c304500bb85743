"""Every chart, drawn with altair: for `lg.plot`, the workbench and the nightly page."""
