"""Several reports side by side: models, cohorts or periods."""
