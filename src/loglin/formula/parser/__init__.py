"""From a formula's text to its syntax tree and terms."""
