def get_provider_info() -> dict:
    return {"package-name": "airflow-provider-timetables", "name": "Timetables", "description": "Timetables"}
