"""The posterior of a network, and a file for each way to sample or approximate it."""

from ifonly._util.forks import require_jax

require_jax()  # importing BlackJAX already runs it
