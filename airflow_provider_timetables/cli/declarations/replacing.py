"""Commands that skip or move one run."""

from ..command import AS, DRY_RUN, OUTPUT, Command, Option

_WHICH = (
    Option("dag_id", metavar="DAG_ID"),
    Option(
        "when",
        metavar="WHEN",
        nargs="+",
        help="'next', the time as the schedule writes it, the time at which it runs, or a day with one run",
    ),
    Option("--rule", type=int, metavar="ID", help="Only this rule's run; times are then in the rule's zone"),
    Option("--conf", metavar="JSON", help="Only the run that has this conf"),
    Option("--written", action="store_true", help="WHEN is the written time, before any roll, shift or move"),
)
_HOW = (
    Option("--reason", help="A note for people, which becomes the row's label"),
    Option("--undo", action="store_true", help="Delete the row that skips or moves this run"),
    AS,
    DRY_RUN,
    OUTPUT,
)

COMMANDS = (
    Command(
        "skip",
        "Skip one run of a recurring schedule",
        "replacing:skip",
        [*_WHICH, *_HOW],
        example="report next --reason 'Stock take'",
    ),
    Command(
        "move",
        "Move one run of a recurring schedule to another time",
        "replacing:move",
        [
            *_WHICH,
            Option("--to", metavar="WHEN", help="A moment, a time on the same day, another day, or now"),
            Option("--by", metavar="DURATION", help="As in 90m, 2h or 1d; for earlier, write --by=-2h"),
            *_HOW,
        ],
        example="report 2027-04-30 --rule 7 --to 15:00",
    ),
)
