"""Many runs of a model: sweeps, calibration and sensitivity."""
