"""The help texts, which are also the manual's reference of commands."""

import re
from argparse import ArgumentParser

import pytest

from airflow_provider_timetables.cli.declarations import COMMANDS, descriptions
from airflow_provider_timetables.editing.rules import RulesTable
from airflow_provider_timetables.editing.standard_tables import EventsTable, HolidaysTable


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command.name)
def test_a_command_and_its_options_are_explained_and_no_other_option_is_named(command):
    command.declare(parser := ArgumentParser(), "program")
    assert command.description.split()[-1] in parser.format_help()
    assert all(option.settings.get("help") for option in command.options)
    own = {flag for option in command.options for flag in option.flags}
    assert set(re.findall(r"--[a-z-]+", re.sub("`.*?`", "", command.description))) <= own


@pytest.mark.parametrize("table", [EventsTable, RulesTable, HolidaysTable])
def test_import_names_every_heading(table):
    headings = " ".join(table.headings.values()).split()
    plain = {name for name in headings if not re.search("^is_|_flag$|_ind$", name)}
    assert plain <= set(re.findall(r"\w+", descriptions.IMPORT))
