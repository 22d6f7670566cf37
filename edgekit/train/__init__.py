"""Models, the training loop and run folders."""
