"""What several structures are built from. No method lives here."""
