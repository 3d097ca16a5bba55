"""From results to sentences and units. Every finding is worded here."""
