"""The `knowtrace` command: parse, call the library, present."""
