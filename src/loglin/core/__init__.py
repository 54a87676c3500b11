"""Tables, labels, margins and errors: what every other layer stands on."""
