"""Where rows come from: memory, files, a polars query or a Dask DataFrame.

Each is a `source.Source`, and `as_source` picks the one that suits what the user passed.
`trainer` makes and changes models from any of them, so the same rows give the same model.
"""
