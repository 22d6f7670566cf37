"""The data set `letters`: AHCD and Hijja together, with drawn letters to fill their gaps."""
