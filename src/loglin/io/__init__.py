"""From files, frames and query engines to counts or coded rows, and back to files."""
