"""Charts. This layer draws and computes nothing."""
