"""`closeup face` and `closeup restore`: photos and videos in, files and a page out."""
