"""The shipped scheduler and watcher under a simulated clock, tables and metadata database."""
