"""The `letter` kind of preprocessing: one handwritten letter, found on any paper and centred."""
