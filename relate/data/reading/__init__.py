"""Reading a file as people save it: bytes, then records, then a table, then typed columns."""
