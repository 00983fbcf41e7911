"""What `dev/bench` runs. `options` names the benchmarks, and each is a module with `measure(options)`."""
