"""Carrying out a plan: describing images on Dask workers, and writing to the store."""
