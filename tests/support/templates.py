"""Rendering a template as a task of the DAG would, with the plugin's macros as Airflow registers them."""

from importlib import import_module

from airflow import plugins_manager

from airflow_provider_timetables.compat import AIRFLOW


def render(dag, template, **context):
    plugins_manager.integrate_macros_plugins()
    macros = import_module("airflow.sdk.execution_time.macros" if AIRFLOW >= (3, 0) else "airflow.macros")
    return dag.get_template_env().from_string(template).render(dag=dag, macros=macros, **context)
