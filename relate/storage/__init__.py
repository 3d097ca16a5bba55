"""The model file's container and parts, and the folder of checkpoints."""
