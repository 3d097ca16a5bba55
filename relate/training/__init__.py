"""The module that joins a structure and a task, and the loop that trains it."""
