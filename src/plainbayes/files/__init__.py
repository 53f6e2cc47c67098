"""Tables in files, as people save them: from bytes to cells. Nothing here knows of a model.

    bytes ─streams─▶ blocks ─opening─▶ pieces ─read─▶ cells

A block is whole lines of text. A piece is part of a file that is yet to be parsed. Cells are values
as the file has them, each row with its place. `plainbayes.sources` types them.
"""
