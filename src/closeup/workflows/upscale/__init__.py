"""`closeup upscale`: pictures and meshes in, larger ones out."""
