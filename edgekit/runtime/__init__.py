"""What runs on a device: bundles, preprocessing, engines, plans and the predictor."""
