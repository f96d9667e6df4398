"""Audio I/O: files, capture, playback, channel selection, resampling and echo cancellation."""
