"""What every layer uses: arrays, threads, and files that appear whole."""
