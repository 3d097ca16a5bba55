"""From a model and a table to typed results. No text for readers is made here."""
