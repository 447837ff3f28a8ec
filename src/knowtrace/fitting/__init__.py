"""Options in, `Model` out."""
