"""Tables in files, as people save them, read a batch at a time.

`scan.Scan` finds the files. Its `for_training` and `for_model` give `rows.Rows`, which can be gone
through any number of times:

    bytes ─streams─▶ blocks ─formats─▶ pieces ─read─▶ cells ─batches.Typing─▶ batches

A block is whole lines of text. A piece is part of a file that is yet to be parsed. Cells are values
as the file has them, each row with its place. A batch is typed as the model needs.
"""
