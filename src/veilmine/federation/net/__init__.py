"""TLS connections, and the event loop that drives a protocol machine over them."""
