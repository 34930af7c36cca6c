"""The HTTP interface: parse, call the library, present."""
