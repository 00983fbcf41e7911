"""The fault suite: a seeded script of edits and faults, a real Airflow, and a ledger that judges it."""
