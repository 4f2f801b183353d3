"""Running the protocol over mutual TLS."""
