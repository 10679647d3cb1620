"""From files to rows: the reader of each format, and the table that they all give."""
