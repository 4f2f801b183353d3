"""The documents in a site's folder."""
