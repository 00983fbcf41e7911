# Airflow 3 with this checkout installed, the example DAGs, and a Postgres for the schedule tables.
# For trying out and testing only: the secrets are public, and the UI has no login.
#
#   docker compose up    # the UI is at http://127.0.0.1:8080
#   docker compose exec schedules psql -U postgres -c \
#       "INSERT INTO timetable_events (dag_id, run_at) VALUES ('erp_cutover', now())"

x-postgres: &postgres
  image: postgres:17
  environment:
    POSTGRES_PASSWORD: local-tests-only
  healthcheck:
    # Over TCP, because the image's temporary first-start server already answers on the socket.
    test: [CMD, pg_isready, --host, 127.0.0.1, --username, postgres]
    interval: 2s
    retries: 60

x-airflow: &airflow
  image: apache/airflow:${AIRFLOW_VERSION:-3.3.2}
  environment:
    # Naming Airflow's own version keeps pip from replacing it.
    _PIP_ADDITIONAL_REQUIREMENTS: /opt/timetables[markets] apache-airflow==${AIRFLOW_VERSION:-3.3.2}
    AIRFLOW__API__SECRET_KEY: local-tests-only
    AIRFLOW__API_AUTH__JWT_SECRET: local-tests-only-local-tests-only-local-tests-only-local-tests-only
    AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://api-server:8080/execution/
    AIRFLOW__CORE__EXECUTOR: LocalExecutor
    AIRFLOW__CORE__FERNET_KEY: bG9jYWwtdGVzdHMtb25seS1sb2NhbC10ZXN0cy1vbmw=
    AIRFLOW__CORE__LOAD_EXAMPLES: "False"
    AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_ALL_ADMINS: "True"
    AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: postgresql+psycopg2://postgres:local-tests-only@metadata:5432/postgres
  volumes:
    - .:/opt/timetables:ro
    - ${TIMETABLES_DAGS:-./dev/dags}:/opt/airflow/dags:ro
  depends_on:
    init:
      condition: service_completed_successfully

x-patience: &patience
  interval: 10s
  timeout: 60s
  retries: 6
  # Each container first installs the package.
  start_period: 5m

services:
  metadata:
    <<: *postgres
    command: [postgres, -c, max_connections=300]
    ports:
      - 127.0.0.1:${TIMETABLES_METADATA_PORT:-15432}:5432

  schedules:
    <<: *postgres
    ports:
      - 127.0.0.1:${TIMETABLES_SCHEDULES_PORT:-15433}:5432

  init:
    <<: *airflow
    command:
      - bash
      - -ec
      - |
        airflow db migrate
        airflow connections get schedules >/dev/null 2>&1 ||
          airflow connections add schedules --conn-uri postgres://postgres:local-tests-only@schedules:5432/postgres
        airflow-timetables init --conn-id schedules
    depends_on:
      metadata:
        condition: service_healthy
      schedules:
        condition: service_healthy

  api-server:
    <<: *airflow
    command: [api-server]
    ports:
      - 127.0.0.1:${TIMETABLES_UI_PORT:-8080}:8080
    healthcheck:
      <<: *patience
      test: [CMD, curl, --fail, "http://127.0.0.1:8080/api/v2/monitor/health"]

  dag-processor:
    <<: *airflow
    command: [dag-processor]
    healthcheck:
      <<: *patience
      test: [CMD, airflow, jobs, check, --job-type, DagProcessorJob, --local]

  scheduler:
    <<: *airflow
    command: [scheduler]
    healthcheck:
      <<: *patience
      test: [CMD, airflow, jobs, check, --job-type, SchedulerJob, --local]
    depends_on:
      # Tasks run in this container and report to the API server.
      api-server:
        condition: service_healthy
