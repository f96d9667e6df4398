"""The recogniser in PyTorch. The package runs the same computation in numpy and C."""
