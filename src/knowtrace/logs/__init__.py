"""Files and tables in, one checked `Log` out."""
