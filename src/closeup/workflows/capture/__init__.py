"""`closeup capture`, `check` and `match-colour`: a take in, files and a page out."""
