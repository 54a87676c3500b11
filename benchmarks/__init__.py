"""loglin timed beside its peers, with the answers checked to agree."""
