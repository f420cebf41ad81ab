"""Learning the appearance model, in closed form."""
