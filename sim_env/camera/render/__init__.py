"""The renderer: triangles packed into trees, drawn or traced into one hit buffer, and shaded once."""
