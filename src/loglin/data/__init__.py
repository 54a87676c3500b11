"""Files, frames and engines, read into tables or coded rows."""
