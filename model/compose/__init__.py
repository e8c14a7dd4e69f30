"""Method `compose`: a classifier of findings, and an editor of real sentences. In neither paper."""
