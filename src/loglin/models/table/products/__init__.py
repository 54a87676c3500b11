"""Models of a table with terms that multiply parameters, such as RC and UNIDIFF."""
