"""Running trials on a Dask cluster that shares no file system with the client.

The client (`executor`) submits one task for each trial. On each worker a `host` holds the run's
files, and a `guest` process, which sees them at the client's paths, lives the trials.
"""
