"""Encoders that a concept model can take."""

from relate_plugins.encoders.latent_graph_vae import LatentGraphVAE as LatentGraphVAE
