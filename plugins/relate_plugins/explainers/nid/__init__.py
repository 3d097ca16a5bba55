"""Neural interaction detection (Tsang, Cheng and Liu, 2018)."""
