"""The router decides how and where work runs. It never decides what the world does."""
