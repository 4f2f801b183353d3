"""A site's table or baskets in a run: under the agreed names, and read exactly or privately."""
