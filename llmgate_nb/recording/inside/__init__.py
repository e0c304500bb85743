"""What Python and Node load before the code of a replayed app, in its child processes too."""
