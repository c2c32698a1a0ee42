"""Ready campaign files, shipped as `designloop.examples`."""
