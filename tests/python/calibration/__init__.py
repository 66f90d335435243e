"""Small PTX kernels whose outputs on an H100 are recorded, for the simulator to match."""
