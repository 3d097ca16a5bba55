"""The phases of a fit, and the steps that they are made of."""
