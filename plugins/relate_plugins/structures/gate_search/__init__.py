"""Gates on the edges, and how they are trained: what dgap and lds share."""
