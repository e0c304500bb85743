"""The workbench's widget. Python draws each screen as HTML, and one small script sends events back."""
