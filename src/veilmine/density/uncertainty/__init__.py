"""How far the figures of a source may be from those of the population behind it."""
