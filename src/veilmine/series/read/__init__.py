"""Reading time series from files, frames and arrays."""
