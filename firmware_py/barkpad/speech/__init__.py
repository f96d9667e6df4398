"""The front end: Bark energies, the energy gate, the encoder and endpoint detection."""
