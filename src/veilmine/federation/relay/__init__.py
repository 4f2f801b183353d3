"""The relay, which joins sites that only dial out, and the sites' end of it."""
