"""What the workbench shows and changes. Nothing here draws."""
