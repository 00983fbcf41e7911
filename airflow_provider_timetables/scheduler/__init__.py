"""What runs inside Airflow's scheduler. It never asks the schedule database."""
