"""Images of words: composed ones to train on, and real ones with their text to score on."""
