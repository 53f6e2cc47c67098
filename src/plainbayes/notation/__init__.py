"""How values are written, and what they mean.

A schema has a `kinds.Notation`: each column's kind, and the habits of the rows that the model was
trained on. From it follows a reader for each column (`readers`), which every value passes through,
whether it comes from a file, a frame, a dict or a request.
"""
