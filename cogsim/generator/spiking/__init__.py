"""A Langevin generator made of spiking neurons. brian2 is imported only to build a circuit."""
