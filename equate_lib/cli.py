"""The `equate` command. Each subcommand's code is imported only when it is asked for."""

import argparse
import io
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import equate_lib
from equate_lib.errors import EquateError, report_problems
from equate_lib.runner import memory, stopping
from equate_lib.runner.failures import file_fault

STATUS = """exit status: 0 done; 1 verify or compare found a difference; 2 the config or an input is
at fault; 3 something else went wrong, such as a full disk; 130 interrupted; 143 terminated"""


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number from 1")
    return int(text)


def parser() -> argparse.ArgumentParser:
    main = argparse.ArgumentParser(
        prog="equate",
        description="Annual IRT equating, reproducible from one config.",
        epilog=STATUS,
    )
    main.add_argument("--version", action="version", version=f"equate {equate_lib.__version__}")
    commands = main.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, text: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=text, description=text)

    init = command("init", "write a commented config and example data that run as they are")
    init.add_argument("folder", type=Path, metavar="DIR")

    check = command("check", "read the config and every input, and list all problems")
    check.add_argument("config", type=Path, metavar="CONFIG")

    run = command("run", "run the equating, redoing only what has changed")
    run.add_argument("config", type=Path, metavar="CONFIG")
    run.add_argument(
        "--out",
        type=Path,
        default=Path("results"),
        metavar="DIR",
        help="the run folder (default: results)",
    )
    run.add_argument(
        "--dry-run",
        "-n",
        action="store_true",
        help="list the steps that would run and the files that would go",
    )
    run.add_argument(
        "--target",
        dest="targets",
        action="append",
        default=[],
        metavar="FILE",
        help="make only this file of the run folder, or run this rule; may be repeated",
    )
    run.add_argument("--rules", type=Path, metavar="FILE", help="a Snakefile with your own rules")
    run.add_argument("--dag", action="store_true", help="print the graph of jobs, for Graphviz")
    run.add_argument("--lint", action="store_true", help="have Snakemake check the rules")
    run.add_argument(
        "--report", type=Path, metavar="FILE", help="write Snakemake's own report of a finished run"
    )
    run.add_argument("--profile", help="a Snakemake profile, or slurm for the one that ships")
    run.add_argument("--executor", help="a Snakemake executor")

    sign = command("sign", "approve and seal a run's tests, and write DIR/delivery")
    sign.add_argument("run", type=Path, metavar="DIR")
    sign.add_argument("--by", required=True, metavar="NAME", help="who approves, or reopens")
    sign.add_argument(
        "--tests", nargs="+", action="extend", default=[], metavar="TEST", help="default: all"
    )
    sign.add_argument("--reopen", metavar="REASON", help="lift the seal instead, and record why")

    score = command("score", "score students from a delivery, estimating nothing")
    score.add_argument("delivery", type=Path, metavar="DELIVERY")
    score.add_argument("responses", type=Path, nargs="+", metavar="RESPONSES")
    score.add_argument("--test", help="needed if the delivery has several")
    score.add_argument("--form", help="needed if the test has several")
    score.add_argument("--out", type=Path, required=True, metavar="FILE", help="for the scores")
    score.add_argument(
        "--subscores", type=Path, metavar="FILE", help="for the subscores, if wanted"
    )

    verify = command("verify", "check a run's hashes, rerun it in a fresh folder and compare")
    verify.add_argument("run", type=Path, metavar="DIR", help="a run folder or an archive")
    for each in (run, score, verify):
        each.add_argument("--cores", "-c", type=_count, metavar="N", help="default: all")

    archive = command("archive", "pack a run and its inputs, student data included, into one file")
    archive.add_argument("run", type=Path, metavar="DIR")
    archive.add_argument("--out", type=Path, metavar="FILE", help="default: DIR.zip")
    for each in (sign, verify, archive):
        each.add_argument(
            "--inputs",
            type=Path,
            metavar="FOLDER",
            help="where the inputs are now, if they have moved",
        )

    compare = command("compare", "set two runs, or a run and a replicator's tables, side by side")
    compare.add_argument("first", type=Path, metavar="DIR_A")
    compare.add_argument("second", type=Path, metavar="DIR_B")
    compare.add_argument(
        "--tolerance",
        type=float,
        default=0.001,
        help="for constants, parameters and theta (default: 0.001; 0.01 suits another program)",
    )

    simulate = command("simulate", "write responses, their truth and a config for a planned design")
    simulate.add_argument(
        "--out", type=Path, default=Path("simulated"), metavar="DIR", help="default: simulated"
    )
    simulate.add_argument(
        "--example", choices=["state"], help="a small state program, in place of the options below"
    )
    for flag, kind, default, text in (
        ("--delivery", str, "fixed", "of the forms: fixed, adaptive or multistage"),
        ("--model", str, "2pl", "of the items: rasch, 1pl, 2pl, 3pl, pcm, gpcm, grm or nrm"),
        ("--items", _count, 40, "operational items for each student"),
        ("--pool", _count, 400, "items in an adaptive test's pool"),
        ("--polytomous", int, 0, "how many of them are worth several points"),
        ("--polytomous-model", str, "gpcm", "of those"),
        ("--categories", _count, 4, "of each polytomous or nominal item"),
        ("--anchors", _count, 16, "items shared with the year before"),
        ("--students", _count, 2000, "on each form"),
        ("--years", _count, 2, "forms in the chain"),
        ("--tests", _count, 1, "tests of this design"),
        ("--mean", float, 0.2, "the last group's mean; the first is N(0, 1)"),
        ("--sd", float, 1.0, "the last group's standard deviation"),
        ("--skewness", float, 0.0, "of the last group's abilities"),
        ("--quitters", float, 0.0, "the last group's share who stop after up to five items"),
        ("--drift", int, 0, "anchors that drift each year, or items of a pool in the last"),
        ("--drift-size", float, -0.5, "their change in difficulty"),
        ("--drift-slope", float, 1.0, "the factor on their slopes"),
        ("--dif", int, 0, "items with DIF"),
        ("--dif-size", float, 0.7, "how much harder those are for the focal group"),
        ("--groups", int, 1, "group columns, up to 4"),
        ("--versions", int, 0, "versions with field-test items on the last form"),
        ("--field-test", _count, 5, "field-test items in each version"),
        ("--seed", int, 17, "of every random draw"),
    ):
        simulate.add_argument(
            flag,
            type=kind,
            default=default,
            metavar=flag[2:].split("-")[-1].upper(),
            help=f"{text} (default: {default})",
        )
    return main


def main(argv: Sequence[str] | None = None) -> int:
    with stopping.on_signals():
        try:
            return _dispatch(vars(parser().parse_args(argv)))
        except (Exception, KeyboardInterrupt) as error:
            return _explain(error)


def _dispatch(arguments: dict[str, Any]) -> int:
    # A name that the terminal cannot show must not end a run that has succeeded.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    name = arguments.pop("command")
    memory.fit_under_cap()
    if name in ("run", "verify") and not any(
        arguments.get(x) for x in ("dry_run", "dag", "lint", "report", "profile", "executor")
    ):
        # The workers' imports then overlap with Snakemake's.
        import_module("equate_lib.runner.workers").warm_up()
    return int(import_module(f"equate_lib.commands.{name}").main(**arguments))


def _explain(error: BaseException) -> int:
    """Prints why the command ends, and returns its exit status."""
    if signal.SIGTERM in stopping.received:
        status, problems = 143, ["Terminated. Run the same command to carry on."]
    elif stopping.received or isinstance(error, KeyboardInterrupt):
        status, problems = 130, ["Interrupted. Run the same command to carry on."]
    elif isinstance(error, EquateError):
        status, problems = 2, list(error.problems)
    elif memory.is_lack_of_memory(error):
        status, problems = 3, [f"equate ran out of memory. {memory.lack_of_memory()}"]
    elif isinstance(error, OSError):
        status, problems = 3, [file_fault(error)]
    else:
        raise error
    report_problems(problems)
    return status
