"""The Schedule tab. Every Airflow process imports `plugin`; only the API server imports the rest."""
