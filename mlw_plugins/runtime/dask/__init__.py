"""A Dask cluster as the place where blocks are processed. Dask is imported only when it is used."""
