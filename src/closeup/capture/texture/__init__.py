"""A frame's atlases, re-textured from its cameras and enlarged."""
