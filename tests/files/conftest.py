from file_fixtures import in_a_scratch_folder, predict, read, save, small_pieces, train  # noqa: F401
