"""A structure and a task as one network, and all that a fit leaves."""
