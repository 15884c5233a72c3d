"""The `cwsrkit` command. Each subcommand has a file, with `EXAMPLES`, `declare` and `execute`."""
