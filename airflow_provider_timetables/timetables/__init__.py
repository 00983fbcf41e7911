"""The timetables. Airflow stores each class's module path in its metadata database: never move one."""
