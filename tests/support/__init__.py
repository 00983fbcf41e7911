"""Real Postgres servers and real Airflows for tests, benchmarks and the demo. Usable without pytest."""
