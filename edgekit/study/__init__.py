"""A study: many models of one recipe, their ensembles, and the scores of them all."""
