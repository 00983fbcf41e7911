from airflow.plugins_manager import AirflowPlugin


class TimetablesPlugin(AirflowPlugin):
    name = "timetables"
