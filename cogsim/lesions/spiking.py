"""Lesions of the spiking generator's circuit, and of its input pathway."""

from cogsim.generator.spiking.sampler import SpikingLangevin
from cogsim.lesions.registry import register


@register("neuron-loss", "generator", SpikingLangevin)
def remove_random_neurons(circuit: SpikingLangevin, severity: float, seed: int) -> SpikingLangevin:
    """This share of the circuit's neurons, chosen at random, falls silent."""
    return circuit.damaged("neuron-loss", severity, seed)


@register("sector-loss", "generator", SpikingLangevin)
def remove_neuron_sector(circuit: SpikingLangevin, severity: float, seed: int) -> SpikingLangevin:
    """This share of the neurons falls silent: those tuned most nearly to one random direction."""
    return circuit.damaged("sector-loss", severity, seed)


@register("synaptic-noise", "generator", SpikingLangevin)
def add_synaptic_noise(circuit: SpikingLangevin, severity: float, seed: int) -> SpikingLangevin:
    """Fixed noise, with an sd of this share of each synapse's weight, takes its place."""
    return circuit.damaged("synaptic-noise", severity, seed, noise=True)


@register("membrane-noise", "generator", SpikingLangevin)
def add_membrane_noise(circuit: SpikingLangevin, severity: float, seed: int) -> SpikingLangevin:
    """Each neuron's own noise, with an sd of this share of its input's, takes the input's place."""
    return circuit.damaged("membrane-noise", severity, seed, noise=True)


@register("weaker-input", "pathway", SpikingLangevin)
def reduce_gradient_input(circuit: SpikingLangevin, severity: float, seed: int) -> SpikingLangevin:
    """The learner's gradient loses this share of its strength on the way to the neurons."""
    return circuit.damaged("gradient-cut", severity)
