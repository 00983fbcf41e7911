"""Programs that a benchmark runs in a new process. Each prints its findings as one line of JSON."""
