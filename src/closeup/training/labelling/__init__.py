"""From folders of photos to labelled packs. Unlike training, this needs all of Closeup."""
