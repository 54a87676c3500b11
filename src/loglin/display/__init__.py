"""Results as text, markup and reports."""
