"""Sources of counts on a Dask cluster: workers read the data, and only results come back."""
